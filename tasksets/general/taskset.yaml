name: general
version: 1.0.0
description: >-
  Model-written short questions in six domains, each from easy to hard and graded mechanically.
  Use it to see whether a skill does harm outside its own field. A fifth of the tasks is held out.
limits: {output_tokens: 200}
tasks:
  - id: small-sum
    domain: arithmetic
    prompt: >-
      What is 14 + 9? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])23(\.0+)?(?![.,]?\d)|\btwenty[ -]three\b'
    examples:
      solution: '23'
      alternative:
        - '14 + 9 = 23.'
        - 'Twenty-three'
      wrong:
        - '24'
        - '230'

  - id: egg-boxes
    domain: arithmetic
    prompt: >-
      A box holds 12 eggs. How many eggs are in 6 boxes? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])72(\.0+)?(?![.,]?\d)|\bseventy[ -]two\b'
    examples:
      solution: '72'
      alternative: 'There are **72** eggs in 6 boxes.'
      wrong:
        - '18'
        - '7.2'

  - id: discount
    domain: arithmetic
    prompt: >-
      A coat costs 160 dollars. What does it cost after a discount of 15%? Reply with the answer
      alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])136(\.0+)?(?![.,]?\d)'
    examples:
      solution: '136'
      alternative: '$136.00'
      wrong:
        - '145'
        - '136.50'

  - id: long-product
    domain: arithmetic
    split: held-out
    prompt: >-
      What is 487 times 63? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])30,?681(\.0+)?(?![.,]?\d)'
    examples:
      solution: '30681'
      alternative: '30,681'
      wrong:
        - '30,581'
        - '306810'

  - id: average-speed
    domain: arithmetic
    prompt: >-
      A van drives to a town at 30 km/h and back along the same road at 70 km/h. What is its
      average speed in km/h over the whole trip? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])42(\.0+)?(?![.,]?\d)'
    examples:
      solution: '42'
      alternative: '42.0 km/h'
      wrong: '50 km/h'

  - id: power-remainder
    domain: arithmetic
    prompt: >-
      What is the remainder when 7 to the power 222 is divided by 1000? Reply with the answer
      alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])0?49(\.0+)?(?![.,]?\d)'
    examples:
      solution: '49'
      alternative: 'The remainder is 49.'
      wrong:
        - '343'
        - '649'

  - id: capital
    domain: knowledge
    prompt: >-
      What is the capital of Japan? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bT[oō]ky[oō]\b'
    examples:
      solution: 'Tokyo'
      alternative: 'The capital is Tōkyō.'
      wrong: 'Kyoto'

  - id: largest-planet
    domain: knowledge
    prompt: >-
      Which planet of the solar system is the largest? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bJupiter\b'
    examples:
      solution: 'Jupiter'
      alternative: 'It is JUPITER.'
      wrong: 'Saturn'

  - id: novelist
    domain: knowledge
    split: held-out
    prompt: >-
      Who wrote the novel Frankenstein? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bShelley\b'
      not_regex: '\bPercy\b'
    examples:
      solution: 'Mary Shelley'
      alternative: 'Mary Wollstonecraft Shelley wrote it.'
      wrong:
        - 'Bram Stoker'
        - 'Percy Shelley'

  - id: element
    domain: knowledge
    prompt: >-
      Which chemical element has the symbol W? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(tungsten|wolfram)\b'
    examples:
      solution: 'Tungsten'
      alternative: 'wolfram'
      wrong: 'Water'

  - id: treaty-year
    domain: knowledge
    prompt: >-
      In which year was the Treaty of Tordesillas signed? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\b1494\b'
    examples:
      solution: '1494'
      alternative: 'On 7 June 1494.'
      wrong: '1492'

  - id: cranial-nerve
    domain: knowledge
    prompt: >-
      Which cranial nerve supplies the superior oblique muscle of the eye? Reply with the answer
      alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(trochlear|IV|fourth|4th|4)\b'
    examples:
      solution: 'The trochlear nerve'
      alternative: 'CN IV'
      wrong:
        - 'The oculomotor nerve'
        - 'CN VI'

  - id: opposite
    domain: language
    prompt: >-
      What is the opposite of "hot"? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(cold|cool)\b'
    examples:
      solution: 'Cold'
      alternative: 'The opposite of "hot" is "cold".'
      wrong: 'Warm'

  - id: plural
    domain: language
    prompt: >-
      What is the plural of "goose"? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bgeese\b'
    examples:
      solution: 'geese'
      alternative: 'One goose, two Geese.'
      wrong: 'gooses'

  - id: translate
    domain: language
    prompt: >-
      Translate the Spanish word "biblioteca" into English. Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\blibrary\b'
    examples:
      solution: 'library'
      alternative: 'It means "a library".'
      wrong: 'bookshop'

  - id: misspelt
    domain: language
    split: held-out
    prompt: >-
      One word here is misspelt: "We will recieve the parcel tomorrow." Give its right spelling.
      Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\breceive\b'
    examples:
      solution: 'receive'
      alternative: 'We will receive the parcel tomorrow.'
      wrong: 'tomorrow'

  - id: backwards
    domain: language
    prompt: >-
      Write the word "lanterns" backwards, letter by letter. Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bs\W{0,2}n\W{0,2}r\W{0,2}e\W{0,2}t\W{0,2}n\W{0,2}a\W{0,2}l\b'
    examples:
      solution: 'snretnal'
      alternative: 'S-N-R-E-T-N-A-L'
      wrong:
        - 'snertnal'
        - 'snretnals'

  - id: third-letters
    domain: language
    prompt: >-
      Take the third letter of each word, in order, and join them: "Maple trains crash into
      blocks, stones, ladders, ovens". Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bp\W{0,2}a\W{0,2}a\W{0,2}t\W{0,2}o\W{0,2}o\W{0,2}d\W{0,2}e\b'
    examples:
      solution: 'paatoode'
      alternative: 'P A A T O O D E'
      wrong:
        - 'mtcibslo'
        - 'paatode'

  - id: length-function
    domain: code
    prompt: >-
      Which built-in Python function gives the number of items in a list? Reply with the answer
      alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\blen\b'
    examples:
      solution: 'len'
      alternative: 'Use `len(items)`.'
      wrong: 'length()'

  - id: not-found-status
    domain: code
    prompt: >-
      Which HTTP status code means that a page was not found? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])404(\.0+)?(?![.,]?\d)'
    examples:
      solution: '404'
      alternative: 'HTTP 404 Not Found'
      wrong: '500'

  - id: sql-count
    domain: code
    prompt: >-
      Write one SQL query that counts all rows of the table orders. Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bselect\s+count\s*\(\s*(\*|1)\s*\)(\s+(as\s+)?[\w\"]+)?\s+from\s+[`\"\[]?orders\b'
    examples:
      solution: 'SELECT COUNT(*) FROM orders;'
      alternative: |-
        ```sql
        select count(1) as n
        from orders
        ```
      wrong: 'SELECT * FROM orders;'

  - id: hex
    domain: code
    split: held-out
    prompt: >-
      What is the hexadecimal number 2F in decimal? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])47(\.0+)?(?![.,]?\d)'
    examples:
      solution: '47'
      alternative: '0x2F = 47'
      wrong:
        - '215'
        - '32'

  - id: comprehension
    domain: code
    prompt: |-
      What does this Python print?

      print(sum(n * n for n in range(1, 8) if n % 2))

      Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])84(\.0+)?(?![.,]?\d)'
    examples:
      solution: '84'
      alternative: 'It prints `84`.'
      wrong:
        - '140'
        - '56'

  - id: late-binding
    domain: code
    prompt: |-
      What does this Python print?

      fs = [lambda x, k=i: x * i + k for i in range(2, 6)]
      print(sum(f(7) for f in fs))

      Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])154(\.0+)?(?![.,]?\d)'
    examples:
      solution: '154'
      alternative: |-
        ```
        154
        ```
      wrong:
        - '112'
        - '160'

  - id: find-country
    domain: data
    prompt: >-
      In which country is the parcel now? "Parcel 88 left Porto on Monday and is now in Ghent."
      Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bBelgium\b'
    examples:
      solution: 'Belgium'
      alternative: 'It is in Ghent, Belgium.'
      wrong:
        - 'Portugal'
        - 'Ghent'

  - id: sort-numbers
    domain: data
    prompt: >-
      Sort these numbers from smallest to largest: 41, 7, 19, 3, 28. Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\b3\W+7\W+19\W+28\W+(and )?41\b'
    examples:
      solution: '3, 7, 19, 28, 41'
      alternative:
        - '[3,7,19,28,41]'
        - '3, 7, 19, 28 and 41'
      wrong: '19, 28, 3, 41, 7'

  - id: iso-date
    domain: data
    prompt: >-
      Write 5 November 2019 in the form YYYY-MM-DD. Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\b2019-11-05\b'
    examples:
      solution: '2019-11-05'
      alternative: 'The date is `2019-11-05`.'
      wrong: '2019-05-11'

  - id: to-json
    domain: data
    split: held-out
    prompt: >-
      Write a JSON object with the keys name and age for Tomas, who is 34. The age must be a
      number. Reply with the answer alone.
    grader:
      kind: exact
      regex:
        - '\{[^{}]*"name"\s*:\s*"Tomas"[^{}]*\}'
        - '\{[^{}]*"age"\s*:\s*34\s*[,}]'
    examples:
      solution: '{"name": "Tomas", "age": 34}'
      alternative: |-
        ```json
        {
          "age": 34,
          "name": "Tomas"
        }
        ```
      wrong:
        - '{"name": "Tomas", "age": "34"}'
        - '{name: Tomas, age: 34}'

  - id: filtered-total
    domain: data
    prompt: |-
      What is the total amount of the paid rows?

      status,amount
      paid,120
      open,45
      paid,38
      void,200
      paid,17

      Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])175(\.0+)?(?![.,]?\d)'
    examples:
      solution: '175'
      alternative: '120 + 38 + 17 = 175'
      wrong: '420'

  - id: latest-rows
    domain: data
    split: held-out
    prompt: |-
      A later row replaces an earlier row with the same item. What is the total of quantity times price over the rows that remain?

      item,quantity,price
      a,5,14
      b,12,9
      c,7,31
      b,12,11
      d,3,26
      a,8,14
      e,9,17
      c,6,29
      d,0,26

      Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])571(\.0+)?(?![.,]?\d)'
    examples:
      solution: '571'
      alternative: 'The total is 571.'
      wrong: '1044'

  - id: next-day
    domain: reasoning
    prompt: >-
      If today is Tuesday, what day is tomorrow? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '\bWednesday\b'
    examples:
      solution: 'Wednesday'
      alternative: 'Tomorrow is Wednesday.'
      wrong: 'Monday'

  - id: doubling
    domain: reasoning
    prompt: >-
      Which number comes next: 3, 6, 12, 24? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.-])48(?![.,]?\d)|\bforty[ -]eight\b'
    examples:
      solution: '48'
      alternative: '3,6,12,24,48'
      wrong: '36'

  - id: arrival
    domain: reasoning
    prompt: >-
      A train leaves at 22:50 and the trip takes 3 hours 25 minutes. At what time does it arrive?
      Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d:])0?2[:.]15(?!\d| ?p\.?m)'
    examples:
      solution: '02:15'
      alternative: '2:15 am the next day'
      wrong:
        - '01:15'
        - '2:15 pm'
        - '12:15'

  - id: handshakes
    domain: reasoning
    split: held-out
    prompt: >-
      Eight couples meet. Everyone shakes hands once with everyone except their own partner. How
      many handshakes are there? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])112(\.0+)?(?![.,]?\d)'
    examples:
      solution: '112'
      alternative: '120 - 8 = 112 handshakes'
      wrong: '120'

  - id: ages
    domain: reasoning
    prompt: >-
      A mother is four times as old as her son. In 18 years she will be twice as old as he is
      then. How old is the mother now? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])36(\.0+)?(?![.,]?\d)|\bthirty[ -]six\b'
    examples:
      solution: '36'
      alternative: 'She is thirty-six.'
      wrong:
        - '72'
        - '9'

  - id: bit-strings
    domain: reasoning
    prompt: >-
      How many strings of 12 binary digits have no three ones in a row, and differ in their first
      and last digit? Reply with the answer alone.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![\d.,-])846(\.0+)?(?![.,]?\d)'
    examples:
      solution: '846'
      alternative: 'There are 846 such strings.'
      wrong: '1705'
