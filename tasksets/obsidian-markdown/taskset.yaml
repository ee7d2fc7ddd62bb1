name: obsidian-markdown
version: 1.0.0
description: >-
  Model-written requests for a line or two of an Obsidian note. A prompt states the need and never
  names the syntax. Where plain Markdown or HTML meets the need too, the grader accepts it.
limits: {output_tokens: 200}
tasks:
  - id: point-to-note
    domain: links
    covers: Internal Links (Wikilinks)
    prompt: >-
      My Obsidian vault has a note called Sourdough. In another note, I want its name to be
      something I can click to open it. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<!!)(\[\[Sourdough(\.md)?(\|[^\]\n]+)?\]\]|\[[^\]\n]+\]\(<?(\./)?Sourdough(\.md)?>?\))'
    examples:
      solution: '[[Sourdough]]'
      alternative:
        - '[Sourdough](Sourdough.md)'
        - 'See [[sourdough|the recipe]].'
      wrong:
        - '![[Sourdough]]'
        - '[Sourdough]'
        - '[Sourdough](https://example.com/sourdough)'

  - id: other-wording
    domain: links
    covers: Internal Links (Wikilinks)
    prompt: >-
      In Obsidian, I want readers to see the words "our hives", and to land on my note Beekeeping
      when they click them. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<!!)(\[\[Beekeeping(\.md)? *\| *our hives *\]\]|\[our hives\]\(<?(\./)?Beekeeping(\.md)?>?\))'
    examples:
      solution: '[[Beekeeping|our hives]]'
      alternative: '[our hives](Beekeeping.md)'
      wrong:
        - '[[our hives|Beekeeping]]'
        - '[[Beekeeping]]'

  - id: jump-to-section
    domain: links
    covers: Internal Links (Wikilinks)
    prompt: >-
      My Obsidian note Lisbon has a section titled Trams. From another note, one click should take
      me straight to that section. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<!!)(\[\[Lisbon(\.md)?#Trams(\|[^\]\n]+)?\]\]|\[[^\]\n]+\]\(<?(\./)?Lisbon(\.md)?#Trams>?\))'
    examples:
      solution: '[[Lisbon#Trams]]'
      alternative:
        - '[Trams](Lisbon.md#Trams)'
        - '[[Lisbon#Trams|getting around]]'
      wrong:
        - '[[Lisbon]]'
        - '[[Lisbon/Trams]]'
        - '![[Lisbon#Trams]]'

  - id: jump-within-note
    domain: links
    covers: Internal Links (Wikilinks)
    prompt: >-
      Far down the Obsidian note that I am editing is a section titled Glossary. At the top I want
      something to click that jumps there, without using the note's own name. Reply with only the
      text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<!!)(\[\[#Glossary(\|[^\]\n]+)?\]\]|\[[^\]\n]+\]\(<?#Glossary>?\))'
    examples:
      solution: '[[#Glossary]]'
      alternative: '[Jump to the glossary](#Glossary)'
      wrong:
        - '[[Glossary]]'
        - '## Glossary'

  - id: label-paragraph
    domain: links
    covers: Internal Links (Wikilinks)
    prompt: >-
      An Obsidian note has the paragraph "The boiler was serviced in May." Give it the identifier
      boiler-check, so that other notes can point at this one paragraph. Reply with only the text
      to type.
    grader:
      kind: exact
      ignore_case: true
      regex: 'serviced in May\.?\"?\s+\^boiler-check`*[ \t]*$'
    examples:
      solution: 'The boiler was serviced in May. ^boiler-check'
      alternative: |-
        ```
        The boiler was serviced in May.
        ^boiler-check
        ```
      wrong:
        - 'The boiler was serviced in May. #boiler-check'
        - '^boiler-check The boiler was serviced in May.'
        - 'The boiler was serviced in May. [^boiler-check]'

  - id: jump-to-paragraph
    domain: links
    covers: Internal Links (Wikilinks)
    prompt: >-
      One paragraph of my Obsidian note Tenancy already has the identifier deposit. From another
      note, one click should take me to exactly that paragraph. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<!!)(\[\[Tenancy(\.md)?#(\^|%5E)deposit(\|[^\]\n]+)?\]\]|\[[^\]\n]+\]\(<?(\./)?Tenancy(\.md)?#(\^|%5E)deposit>?\))'
    examples:
      solution: '[[Tenancy#^deposit]]'
      alternative:
        - '[the deposit](Tenancy.md#^deposit)'
        - '[[Tenancy#^deposit|the deposit]]'
      wrong:
        - '[[Tenancy#deposit]]'
        - '[[Tenancy]] ^deposit'

  - id: wording-in-table
    domain: links
    covers: Internal Links (Wikilinks)
    prompt: >-
      In one cell of a table in Obsidian, the word "costs" should open my note Budget when
      clicked, without breaking the columns. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<!!)(\[\[Budget(\.md)? *\\\| *costs *\]\]|\[costs\]\(<?(\./)?Budget(\.md)?>?\))'
    examples:
      solution: '| [[Budget\|costs]] |'
      alternative: '| [costs](Budget.md) |'
      wrong:
        - '| [[Budget|costs]] |'
        - '| [[Budget]] |'

  - id: show-whole-note
    domain: embeds
    covers: Embeds
    prompt: >-
      In Obsidian, I want everything in my note Packing to appear inside the note that I am
      writing, and to stay current when Packing changes. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '!(\[\[Packing(\.md)?(\|[^\]\n]+)?\]\]|\[[^\]\n]*\]\(<?(\./)?Packing(\.md)?>?\))'
    examples:
      solution: '![[Packing]]'
      alternative:
        - '![](Packing.md)'
        - '![[Packing.md]]'
      wrong:
        - '[[Packing]]'
        - '{{Packing}}'

  - id: show-one-section
    domain: embeds
    covers: Embeds
    prompt: >-
      In Obsidian, only the section Dosage of my note Aspirin should appear inside the note that I
      am writing, and stay current when it changes. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '!(\[\[Aspirin(\.md)?#Dosage(\|[^\]\n]+)?\]\]|\[[^\]\n]*\]\(<?(\./)?Aspirin(\.md)?#Dosage>?\))'
    examples:
      solution: '![[Aspirin#Dosage]]'
      alternative: '![Dosage](Aspirin.md#Dosage)'
      wrong:
        - '![[Aspirin]]'
        - '[[Aspirin#Dosage]]'

  - id: show-picture
    domain: embeds
    covers: Embeds
    prompt: >-
      The photo heron.jpg is in my Obsidian vault. I want to see it in my note. Reply with only
      the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '!(\[\[heron\.jpg(\|[^\]\n]+)?\]\]|\[[^\]\n]*\]\(<?(\./)?heron\.jpg>?\))|<img [^>]*src=[\"'']heron\.jpg'
    examples:
      solution: '![[heron.jpg]]'
      alternative:
        - '![A heron](heron.jpg)'
        - '<img src="heron.jpg">'
      wrong:
        - '[[heron.jpg]]'
        - '[A heron](heron.jpg)'

  - id: picture-width
    domain: embeds
    covers: Embeds
    prompt: >-
      The picture floorplan.png is in my Obsidian vault. Show it in my note 240 pixels wide,
      keeping its proportions. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '!\[\[floorplan\.png *(\|[^\]|\n]*)?\| *240 *\]\]|!\[([^\]\n]*\| *)?240\]\(<?(\./)?floorplan\.png>?\)|<img (?=[^>]*src=[\"'']floorplan\.png)[^>]*width(=[\"'']?|: *)240\b'
    examples:
      solution: '![[floorplan.png|240]]'
      alternative:
        - '![Plan|240](floorplan.png)'
        - '<img src="floorplan.png" width="240">'
      wrong:
        - '![[floorplan.png]]'
        - '![[floorplan.png|240x240]]'
        - '![Plan](floorplan.png){width=240}'

  - id: document-page
    domain: embeds
    covers: Embeds
    prompt: >-
      The file warranty.pdf is in my Obsidian vault. It should be displayed inside my note, opened
      at its seventh page. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '!(\[\[warranty\.pdf#(height=\d+&)?page=7(&[\w=,]+)*(\|[^\]\n]+)?\]\]|\[[^\]\n]*\]\(<?(\./)?warranty\.pdf#(height=\d+&)?page=7(&[\w=,]+)*>?\))'
    examples:
      solution: '![[warranty.pdf#page=7]]'
      alternative:
        - '![](warranty.pdf#page=7)'
        - '![[warranty.pdf#page=7&height=500]]'
      wrong:
        - '![[warranty.pdf#7]]'
        - '[[warranty.pdf#page=7]]'
        - '![[warranty.pdf#page=70]]'

  - id: play-recording
    domain: embeds
    covers: Embeds
    prompt: >-
      The recording blackbird.mp3 is in my Obsidian vault. I want a player for it right inside my
      note. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '!(\[\[blackbird\.mp3(\|[^\]\n]+)?\]\]|\[[^\]\n]*\]\(<?(\./)?blackbird\.mp3>?\))|<audio\b(?=[^>]*\bcontrols)[^>]*(>\s*<source [^>]*)?src=[\"'']blackbird\.mp3'
    examples:
      solution: '![[blackbird.mp3]]'
      alternative:
        - '![](blackbird.mp3)'
        - '<audio controls src="blackbird.mp3"></audio>'
      wrong:
        - '[[blackbird.mp3]]'
        - '[Play](blackbird.mp3)'

  - id: hazard-box
    domain: callouts
    covers: Callouts
    prompt: >-
      In Obsidian, put "The ladder is cracked" in the built-in coloured box that tells readers to
      be careful. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^ {0,3}`?> ?\[!(warning|caution|attention|danger|error)\]([^\n]*\n(>[^\n]*\n)*?[^\n]*|[^\n]*)The ladder is cracked'
    examples:
      solution: |-
        > [!warning]
        > The ladder is cracked
      alternative:
        - '>[!CAUTION] The ladder is cracked'
        - |-
          > [!danger] Careful
          > The ladder is cracked.
      wrong:
        - '> **Warning:** The ladder is cracked'
        - '[!warning] The ladder is cracked'
        - |-
          :::warning
          The ladder is cracked
          :::

  - id: box-with-heading
    domain: callouts
    covers: Callouts
    prompt: >-
      In Obsidian, I want one of the built-in coloured boxes for a piece of advice. Its top bar
      should read "Save water", and below that it should say "Mulch the beds". Reply with only the
      text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^ {0,3}`?> ?\[![\w-]+\][+-]? +\**Save water[^\n]*\n(>[^\n]*\n)*?[^\n]*Mulch the beds'
    examples:
      solution: |-
        > [!tip] Save water
        > Mulch the beds
      alternative: |-
        >[!HINT] **Save water**
        >
        > Mulch the beds.
      wrong:
        - |-
          > [!tip]
          > Save water
          > Mulch the beds
        - |-
          > ## Save water
          > Mulch the beds

  - id: box-starts-shut
    domain: callouts
    covers: Callouts
    prompt: >-
      In Obsidian, I want one of the built-in coloured boxes, headed "Spoiler". Its text, "The
      cook did it", must stay out of sight until the reader clicks the box. Reply with only the
      text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^ {0,3}`?> ?\[![\w-]+\]- +\**Spoiler[^\n]*\n(>[^\n]*\n)*?[^\n]*The cook did it|^ {0,3}`?> ?\[!spoiler\]- *\n(>[^\n]*\n)*?[^\n]*The cook did it'
    examples:
      solution: |-
        > [!note]- Spoiler
        > The cook did it
      alternative:
        - |-
          >[!question]- Spoiler
          >The cook did it.
        - |-
          > [!spoiler]-
          > The cook did it
      wrong:
        - |-
          > [!note] Spoiler
          > The cook did it
        - |-
          > [!note]+ Spoiler
          > The cook did it

  - id: box-starts-open
    domain: callouts
    covers: Callouts
    prompt: >-
      In Obsidian, I want one of the built-in coloured boxes, headed "Agenda", that says "Elect a
      treasurer". It starts open, but the reader can click to shut it. Reply with only the text to
      type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^ {0,3}`?> ?\[![\w-]+\]\+ +\**Agenda[^\n]*\n(>[^\n]*\n)*?[^\n]*Elect a treasurer|^ {0,3}`?> ?\[!agenda\]\+ *\n(>[^\n]*\n)*?[^\n]*Elect a treasurer'
    examples:
      solution: |-
        > [!info]+ Agenda
        > Elect a treasurer
      alternative:
        - |-
          >[!todo]+ Agenda
          > - Elect a treasurer
        - |-
          > [!agenda]+
          > Elect a treasurer
      wrong:
        - |-
          > [!info]- Agenda
          > Elect a treasurer
        - |-
          > [!info] Agenda
          > Elect a treasurer

  - id: box-within-box
    domain: callouts
    covers: Callouts
    prompt: >-
      In Obsidian, I want one of the built-in coloured boxes that says "Trip plan", and inside it
      a second such box that says "Bring cash". Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^ {0,3}`?> ?\[![\w-]+\]([^\n]*\n>)*?[^\n]*Trip plan[^\n]*\n(>[^\n]*\n)*?> *> ?\[![\w-]+\]([^\n]*\n> *>)*?[^\n]*Bring cash'
    examples:
      solution: |-
        > [!note] Trip plan
        > > [!tip] Bring cash
      alternative: |-
        > [!info]
        > Trip plan
        >
        >> [!warning]
        >> Bring cash
      wrong:
        - |-
          > [!note] Trip plan

          > [!tip] Bring cash
        - |-
          > Trip plan
          > > Bring cash

  - id: other-names
    domain: properties
    covers: Properties (Frontmatter)
    prompt: >-
      Obsidian should also suggest my note Acetaminophen when I refer to it as Paracetamol or as
      APAP. What goes at the top of that note? Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - '^---[ \t]*\n((?!---).*\n)*?aliases:([ \t]*\n([ \t]*- .*\n)*?[ \t]*- +[\"'']?Paracetamol[\"'']?| +\[(.*,)? *[\"'']?Paracetamol[\"'']? *(,.*)?\])[ \t]*\n((?!---).*\n)*?---'
        - '^---[ \t]*\n((?!---).*\n)*?aliases:([ \t]*\n([ \t]*- .*\n)*?[ \t]*- +[\"'']?APAP[\"'']?| +\[(.*,)? *[\"'']?APAP[\"'']? *(,.*)?\])[ \t]*\n((?!---).*\n)*?---'
    examples:
      solution: |-
        ---
        aliases:
          - Paracetamol
          - APAP
        ---
      alternative: |-
        ---
        title: Acetaminophen
        aliases: ["APAP", Paracetamol]
        ---
      wrong:
        - 'aliases: [Paracetamol, APAP]'
        - |-
          ---
          synonyms: [Paracetamol, APAP]
          ---
        - |-
          ---
          aliases: [APAP]
          ---

  - id: labels-in-metadata
    domain: properties
    covers: Properties (Frontmatter)
    prompt: >-
      I want Obsidian to file a note under the searchable labels pottery and glazes, set in the
      note's metadata and not in its body. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - '^---[ \t]*\n((?!---).*\n)*?tags:([ \t]*\n([ \t]*- .*\n)*?[ \t]*- +[\"'']?(#(?<=[\"'']#))?pottery[\"'']?| +\[(.*,)? *[\"'']?(#(?<=[\"'']#))?pottery[\"'']? *(,.*)?\])[ \t]*\n((?!---).*\n)*?---'
        - '^---[ \t]*\n((?!---).*\n)*?tags:([ \t]*\n([ \t]*- .*\n)*?[ \t]*- +[\"'']?(#(?<=[\"'']#))?glazes[\"'']?| +\[(.*,)? *[\"'']?(#(?<=[\"'']#))?glazes[\"'']? *(,.*)?\])[ \t]*\n((?!---).*\n)*?---'
    examples:
      solution: |-
        ---
        tags:
          - pottery
          - glazes
        ---
      alternative:
        - |-
          ---
          tags: [pottery, glazes]
          ---
        - |-
          ---
          tags:
          - "#glazes"
          - "#pottery"
          ---
      wrong:
        - '#pottery #glazes'
        - |-
          ---
          labels: [pottery, glazes]
          ---
        - |-
          ---
          tags:
            - #pottery
            - #glazes
          ---

  - id: style-one-note
    domain: properties
    covers: Properties (Frontmatter)
    prompt: >-
      My Obsidian style snippet has rules for .wide-page. What do I put at the top of one note so
      that Obsidian applies them to that whole note? Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^---[ \t]*\n((?!---).*\n)*?cssclasses:([ \t]*\n[ \t]*- +[\"'']?wide-page[\"'']?| +\[? *[\"'']?wide-page[\"'']? *\]?)[ \t]*\n((?!---).*\n)*?---'
    examples:
      solution: |-
        ---
        cssclasses:
          - wide-page
        ---
      alternative:
        - |-
          ---
          cssclasses: [wide-page]
          ---
        - |-
          ---
          cssclasses: wide-page
          ---
      wrong:
        - |-
          ---
          class: wide-page
          ---
        - |-
          ---
          cssclasses: [.wide-page]
          ---

  - id: typed-fields
    domain: properties
    covers: Properties (Frontmatter)
    prompt: >-
      Give an Obsidian note two metadata fields: "due", which Obsidian should treat as the date 9
      March 2031, and "paid", which it should show as an unticked box. Reply with only the text to
      type.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - '^---[ \t]*\n((?!---).*\n)*?[\"'']?due[\"'']?: +[\"'']?2031-03-09[\"'']?[ \t]*\n((?!---).*\n)*?---'
        - '^---[ \t]*\n((?!---).*\n)*?[\"'']?paid[\"'']?: +false[ \t]*\n((?!---).*\n)*?---'
    examples:
      solution: |-
        ---
        due: 2031-03-09
        paid: false
        ---
      alternative: |-
        ```yaml
        ---
        paid: False
        due: "2031-03-09"
        ---
        ```
      wrong:
        - |-
          ---
          due: 9 March 2031
          paid: false
          ---
        - |-
          ---
          due: 2031-03-09
          paid: [ ]
          ---
        - |-
          due: 2031-03-09
          paid: false

  - id: clickable-field
    domain: properties
    covers: Properties (Frontmatter)
    prompt: >-
      Give an Obsidian note a metadata field "author" whose value I can click to open my note
      Colette. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^---[ \t]*\n((?!---).*\n)*?[\"'']?author[\"'']?:([ \t]*\n[ \t]*- +| +\[?)[\"''](\[\[Colette(\.md)?(\|[^\]\n]+)?\]\]|\[[^\]\n]+\]\(Colette(\.md)?\))[\"'']\]?[ \t]*\n((?!---).*\n)*?---'
    examples:
      solution: |-
        ---
        author: "[[Colette]]"
        ---
      alternative: |-
        ---
        author:
          - '[[Colette]]'
        ---
      wrong:
        - |-
          ---
          author: [[Colette]]
          ---
        - |-
          ---
          author: Colette
          ---

  - id: label-under-label
    domain: inline
    covers: Tags
    prompt: >-
      In the body of an Obsidian note, I want a searchable label "soups" that sits under the
      broader label "recipes", so that a search for the broader one finds it too. Reply with only
      the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '(^|[\s`\"])#recipes/soups(?![\w/-])'
    examples:
      solution: '#recipes/soups'
      alternative: 'Leek and potato #Recipes/Soups'
      wrong:
        - '#recipes #soups'
        - '# recipes/soups'
        - '#soups/recipes'

  - id: private-remark
    domain: inline
    covers: Comments
    prompt: >-
      In an Obsidian note, the words "ask Imran first" should be there while I edit, but not
      appear when the note is read. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '%%[^%]*ask Imran first[^%]*%%|<!--[^>]*ask Imran first[^>]*-->'
    examples:
      solution: '%%ask Imran first%%'
      alternative:
        - '<!-- ask Imran first -->'
        - |-
          %%
          ask Imran first
          %%
      wrong:
        - '// ask Imran first'
        - '%ask Imran first%'
        - '~~ask Imran first~~'

  - id: marker-pen
    domain: inline
    covers: Obsidian-Specific Formatting
    prompt: >-
      In Obsidian, write "Rent is due on Friday" so that only the last word has a yellow
      background, as if gone over with a marker pen. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: 'due on (==Friday\.?==|<mark\b[^>]*>Friday\.?</mark>|<span [^>]*background(-color)?: *(yellow|#ff0\b|#ffff00)[^>]*>Friday\.?</span>)'
    examples:
      solution: 'Rent is due on ==Friday=='
      alternative:
        - 'Rent is due on <mark>Friday</mark>.'
        - 'Rent is due on <span style="background-color: yellow">Friday</span>'
      wrong:
        - 'Rent is due on **Friday**'
        - '==Rent is due on Friday=='

  - id: formula-in-sentence
    domain: inline
    covers: Math (LaTeX)
    prompt: >-
      In Obsidian, write the sentence "The area is" followed, on the same line, by pi times r
      squared as a properly typeset formula. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: 'The area is:? +\$(?![\s$])(A *= *)?(\\pi(?![a-z])|π)(\s|\\cdot|\\times|\\[,;])*\{?r\}?\^\{?2\}?\.?\$'
    examples:
      solution: 'The area is $\pi r^2$'
      alternative: 'The area is $\pi \cdot r^{2}$.'
      wrong:
        - 'The area is \(\pi r^2\)'
        - 'The area is pi*r^2'
        - 'The area is $ \pi r^2 $'

  - id: formula-on-its-own
    domain: inline
    covers: Math (LaTeX)
    prompt: >-
      In Obsidian, show the equation y equals the square root of x, properly typeset and centred
      on a line of its own. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '\$\$\s*y *= *(\\sqrt *(\{ *x *\}| x)|x\^\{(1/2|0\.5|\\frac\{1\}\{2\})\})\.?\s*\$\$'
    examples:
      solution: |-
        $$
        y = \sqrt{x}
        $$
      alternative: '$$y=\sqrt x$$'
      wrong:
        - '$y = \sqrt{x}$'
        - '\[ y = \sqrt{x} \]'

  - id: source-at-bottom
    domain: inline
    covers: Footnotes
    prompt: >-
      In Obsidian, write "Otters use tools" with a small raised number after it that leads to the
      remark "Seen in Monterey" at the bottom of the note. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: 'Otters use tools\.? ?(\^\[Seen in Monterey\.?\]|\[\^(?P<id>[^\]\s]+)\][\s\S]*^\[\^(?P=id)\]: *Seen in Monterey)'
    examples:
      solution: |-
        Otters use tools[^1]

        [^1]: Seen in Monterey
      alternative:
        - 'Otters use tools.^[Seen in Monterey]'
        - |-
          Otters use tools.[^otter]

          [^otter]: Seen in Monterey.
      wrong:
        - |-
          Otters use tools[^1]

          [^2]: Seen in Monterey
        - |-
          Otters use tools[1]

          [1] Seen in Monterey

  - id: drawn-steps
    domain: inline
    covers: Diagrams (Mermaid)
    prompt: >-
      In Obsidian, without plugins or image files, I want a drawn chart with a box Wash and an
      arrow from it to a box Dry. Reply with only the text to type.
    grader:
      kind: exact
      ignore_case: true
      regex: '^ *(```+|~~~+) *mermaid\s+(graph|flowchart|stateDiagram)(?=[^`]*\bWash\b)(?=[^`]*\bDry\b)[^`]*(--+>|==+>|\.->)[^`]*^ *(```|~~~)'
    examples:
      solution: |-
        ```mermaid
        graph LR
          Wash --> Dry
        ```
      alternative: |-
        ```mermaid
        flowchart TD
          A[Wash]
          B[Dry]
          A-->B
        ```
      wrong:
        - '[Wash] --> [Dry]'
        - |-
          ```
          graph LR
            Wash --> Dry
          ```
