name: house-rules
version: 1.0.0
description: >-
  Model-written questions on the invented rules of the bundled house-rules skill. Only the skill
  gives the answers, so the set shows what a clear gain looks like. It says nothing about any
  other skill.
demo: true
limits: {output_tokens: 48}
tasks:
  - id: guest-wifi
    covers: Office
    domain: office
    prompt: 'What is the guest wifi called? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bbramble\b'
    examples:
      solution: 'Bramble'
      alternative: 'The rules say: **BRAMBLE**.'
      wrong: 'Guest'

  - id: interview-room
    covers: Office
    domain: office
    prompt: 'Which room is for interviews? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bjuniper\b'
    examples:
      solution: 'Juniper'
      alternative: 'The rules say: **JUNIPER**.'
      wrong: 'The boardroom'

  - id: spare-key
    covers: Office
    domain: office
    prompt: 'Where is the spare key kept? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\btea[ -]?pot\b'
    examples:
      solution: 'teapot'
      alternative: 'The rules say: **TEAPOT**.'
      wrong: 'At reception'

  - id: visitor-badge
    covers: Office
    domain: office
    prompt: 'What colour is a visitor badge? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bpurple\b'
    examples:
      solution: 'purple'
      alternative: 'The rules say: **PURPLE**.'
      wrong: 'Red'

  - id: bicycles
    covers: Office
    domain: office
    prompt: 'Where are bicycles parked? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bboat[ -]?house\b'
    examples:
      solution: 'boathouse'
      alternative: 'The rules say: **BOATHOUSE**.'
      wrong: 'In the garage'

  - id: closing-time
    covers: Office
    domain: office
    prompt: 'When does the office close? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(0?7|19)[:.]40 ?(pm)?\b'
    examples:
      solution: '7:40 pm'
      alternative: 'The rules say: **7:40 PM**.'
      wrong: '5:00 pm'

  - id: printer
    covers: Office
    domain: office
    prompt: 'What is the colour printer called? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bgutenbird\b'
    examples:
      solution: 'Gutenbird'
      alternative: 'The rules say: **GUTENBIRD**.'
      wrong: 'Inkjet'

  - id: lost-property
    covers: Office
    domain: office
    prompt: 'How long is lost property kept? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(23|twenty[ -]three)\b'
    examples:
      solution: '23 days'
      alternative: 'The rules say: **23 DAYS**.'
      wrong: '230 days'

  - id: release-branch
    covers: Releases
    domain: releases
    prompt: 'What is the release branch called? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bharbou?r\b'
    examples:
      solution: 'harbour'
      alternative: 'The rules say: **HARBOUR**.'
      wrong: 'main'

  - id: staging-server
    covers: Releases
    domain: releases
    prompt: 'What is the staging server called? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bpelican\b'
    examples:
      solution: 'Pelican'
      alternative: 'The rules say: **PELICAN**.'
      wrong: 'staging'

  - id: hotfix-tag
    covers: Releases
    domain: releases
    prompt: 'What word do hotfix tags start with? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bember\b'
    examples:
      solution: 'ember'
      alternative: 'The rules say: **EMBER**.'
      wrong: 'December'

  - id: pull-request-size
    covers: Releases
    domain: releases
    prompt: 'How many lines may a pull request change? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b340\b'
    examples:
      solution: '340 lines'
      alternative: 'The rules say: **340 LINES**.'
      wrong: '400 lines'

  - id: log-retention
    covers: Releases
    domain: releases
    prompt: 'When are logs deleted? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(47|forty[ -]seven)\b'
    examples:
      solution: '47 days'
      alternative: 'The rules say: **47 DAYS**.'
      wrong: '30 days'

  - id: preview-port
    covers: Releases
    domain: releases
    prompt: 'Which port does the preview site use? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b6214\b'
    examples:
      solution: '6214'
      alternative: 'The rules say: **6214**.'
      wrong: '8080'

  - id: outage-channel
    covers: Releases
    domain: releases
    prompt: 'In which channel are outages reported? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\blighthouse\b'
    examples:
      solution: 'lighthouse'
      alternative: 'The rules say: **LIGHTHOUSE**.'
      wrong: 'incidents'

  - id: code-freeze
    covers: Releases
    domain: releases
    prompt: 'In which month is the code freeze? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\baug(ust)?\b'
    examples:
      solution: 'August'
      alternative: 'The rules say: **AUGUST**.'
      wrong: 'December'

  - id: meal-allowance
    covers: Expenses
    domain: expenses
    prompt: 'What is the daily meal allowance? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(38|thirty[ -]eight)\b'
    examples:
      solution: '38 euros'
      alternative: 'The rules say: **38 EUROS**.'
      wrong: '138 euros'

  - id: claim-form
    covers: Expenses
    domain: expenses
    prompt: 'What is the expense claim form called? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bsaffron\b'
    examples:
      solution: 'Saffron'
      alternative: 'The rules say: **SAFFRON**.'
      wrong: 'Form 12'

  - id: train-agency
    covers: Expenses
    domain: expenses
    prompt: 'Which agency books trains? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bwayfinch\b'
    examples:
      solution: 'Wayfinch'
      alternative: 'The rules say: **WAYFINCH**.'
      wrong: 'Any agency'

  - id: hotel-limit
    covers: Expenses
    domain: expenses
    prompt: 'What may a hotel cost a night? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b165\b'
    examples:
      solution: '165 euros'
      alternative: 'The rules say: **165 EUROS**.'
      wrong: '150 euros'

  - id: book-budget
    covers: Expenses
    domain: expenses
    prompt: 'What is the yearly book budget? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b215\b'
    examples:
      solution: '215 euros'
      alternative: 'The rules say: **215 EUROS**.'
      wrong: '200 euros'

  - id: laptop-cycle
    covers: Expenses
    domain: expenses
    prompt: 'How often are laptops replaced? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(44|forty[ -]four)\b'
    examples:
      solution: '44 months'
      alternative: 'The rules say: **44 MONTHS**.'
      wrong: '36 months'

  - id: receipts
    covers: Expenses
    domain: expenses
    prompt: 'Which tray do receipts go in? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bcopper\b'
    examples:
      solution: 'copper'
      alternative: 'The rules say: **COPPER**.'
      wrong: 'The top tray'

  - id: holidays
    covers: People
    domain: people
    prompt: 'Who approves holidays? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bottoline\b'
    examples:
      solution: 'Ottoline'
      alternative: 'The rules say: **OTTOLINE**.'
      wrong: 'Your manager'

  - id: plants
    covers: People
    domain: people
    prompt: 'Who waters the plants? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bbarnaby\b'
    examples:
      solution: 'Barnaby'
      alternative: 'The rules say: **BARNABY**.'
      wrong: 'The cleaner'

  - id: welcome-gift
    covers: People
    domain: people
    prompt: 'What is every new hire given? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bcompass(es)?\b'
    examples:
      solution: 'compass'
      alternative: 'The rules say: **COMPASS**.'
      wrong: 'A laptop'

  - id: retreat
    covers: People
    domain: people
    prompt: 'In which city is the team retreat? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\btallinn\b'
    examples:
      solution: 'Tallinn'
      alternative: 'The rules say: **TALLINN**.'
      wrong: 'Lisbon'

  - id: mascot
    covers: People
    domain: people
    prompt: 'Which animal is the mascot? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bwalrus\b'
    examples:
      solution: 'walrus'
      alternative: 'The rules say: **WALRUS**.'
      wrong: 'An owl'

  - id: newsletter
    covers: People
    domain: people
    prompt: 'What is the staff newsletter called? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\bdriftwood\b'
    examples:
      solution: 'Driftwood'
      alternative: 'The rules say: **DRIFTWOOD**.'
      wrong: 'The Bulletin'

  - id: probation
    covers: People
    domain: people
    prompt: 'How long does probation last? Answer briefly.'
    grader:
      kind: exact
      ignore_case: true
      regex: '\b(11|eleven)[ -]weeks?\b'
    examples:
      solution: '11 weeks'
      alternative: 'The rules say: **11 WEEKS**.'
      wrong: '11 months'
