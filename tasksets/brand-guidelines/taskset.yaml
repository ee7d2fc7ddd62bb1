name: brand-guidelines
version: 1.0.0
description: >-
  Model-written requests for one line of styling in Anthropic's look, for the brand-guidelines skill
  of anthropics/skills. A prompt states the need and never the value. The tasks test whether a model
  picks and applies the right colour or font, and say nothing of how a whole page would look.
limits: {output_tokens: 120}
tasks:
  - id: page-text
    covers: Colors
    domain: colour
    prompt: >-
      Write one CSS declaration that colours the paragraphs of a light page in Anthropic's look.
      Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![-\w])color *: *(#|rgb\()(141413|\b20,? *20,? *19\b)'
    examples:
      solution: 'color: #141413;'
      alternative: 'color: rgb(20, 20, 19);'
      wrong:
        - 'color: #000000;'
        - 'color: #faf9f5;'

  - id: page-background
    covers: Colors
    domain: colour
    prompt: >-
      Write one CSS declaration that gives a light page the background that Anthropic would use.
      Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'background(-color)? *: *(#|rgb\()(faf9f5|\b250,? *249,? *245\b)'
    examples:
      solution: 'background: #faf9f5;'
      alternative: 'background-color: rgb(250, 249, 245);'
      wrong:
        - 'background: #ffffff;'
        - 'background: #141413;'

  - id: night-background
    covers: Colors
    domain: colour
    prompt: >-
      Write one CSS declaration for the background of a night-mode page in Anthropic's look. Reply
      with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'background(-color)? *: *(#|rgb\()(141413|\b20,? *20,? *19\b)'
    examples:
      solution: 'background: #141413;'
      alternative: 'background-color: rgb(20, 20, 19);'
      wrong:
        - 'background: #121212;'
        - 'background: #faf9f5;'

  - id: footer-text
    covers: Colors
    domain: colour
    prompt: >-
      A footer in Anthropic's look is nearly black. Write one CSS declaration that colours its
      words. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![-\w])color *: *(#|rgb\()(faf9f5|\b250,? *249,? *245\b)'
    examples:
      solution: 'color: #faf9f5;'
      alternative: 'color: rgb(250, 249, 245);'
      wrong:
        - 'color: white;'
        - 'color: #141413;'

  - id: buy-button
    covers: Colors
    domain: colour
    prompt: >-
      Write one CSS declaration that fills the most important button on an Anthropic page, so that
      it stands out. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'background(-color)? *: *(#|rgb\()(d97757|\b217,? *119,? *87\b)'
    examples:
      solution: 'background: #d97757;'
      alternative: 'background-color: rgb(217, 119, 87);'
      wrong:
        - 'background: #ff6600;'
        - 'background: #788c5d;'

  - id: table-stripe
    covers: Colors
    domain: colour
    prompt: >-
      Write one CSS declaration that faintly shades every other row of a table on a light Anthropic
      page. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'background(-color)? *: *(#|rgb\()(e8e6dc|\b232,? *230,? *220\b)'
    examples:
      solution: 'background: #e8e6dc;'
      alternative: 'background-color: rgb(232, 230, 220);'
      wrong:
        - 'background: #eeeeee;'
        - 'background: #d97757;'

  - id: muted-icon
    covers: Colors
    domain: colour
    prompt: >-
      An icon of lesser importance should be a muted, medium tone in Anthropic's look. Write its SVG
      fill attribute. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'fill\W+(rgb\()?(b0aea5|\b176,? *174,? *165\b)'
    examples:
      solution: 'fill="#b0aea5"'
      alternative: 'fill=''rgb(176, 174, 165)'''
      wrong:
        - 'fill="#888888"'
        - 'fill="#e8e6dc"'

  - id: success-tick
    covers: Colors
    domain: colour
    prompt: >-
      A tick that marks success should be Anthropic's shade of green. Write its SVG stroke
      attribute. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'stroke\W+(rgb\()?(788c5d|\b120,? *140,? *93\b)'
    examples:
      solution: 'stroke="#788c5d"'
      alternative: 'stroke=''rgb(120, 140, 93)'''
      wrong:
        - 'stroke="green"'
        - 'stroke="#6a9bcc"'

  - id: link-colour
    covers: Colors
    domain: colour
    prompt: >-
      Write one CSS declaration that makes links Anthropic's shade of blue. Reply with only that
      line.
    grader:
      kind: exact
      ignore_case: true
      regex: '(?<![-\w])color *: *(#|rgb\()(6a9bcc|\b106,? *155,? *204\b)'
    examples:
      solution: 'color: #6a9bcc;'
      alternative: 'color: rgb(106, 155, 204);'
      wrong:
        - 'color: blue;'
        - 'color: #788c5d;'

  - id: browser-bar
    covers: Colors
    domain: colour
    prompt: >-
      Write the HTML meta tag that tints a phone browser's bar with Anthropic's signature warm
      colour. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - 'theme-color'
        - '(d97757|\b217,? *119,? *87\b)'
    examples:
      solution: '<meta name="theme-color" content="#d97757">'
      alternative: '<meta content="rgb(217, 119, 87)" name="theme-color" />'
      wrong: '<meta name="theme-color" content="#ff8800">'

  - id: title-font
    covers: Typography
    domain: type
    prompt: >-
      Write one CSS declaration that sets the typeface of an h1 on an Anthropic page. Reply with
      only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'font(-family)? *:[^,;\n]*Poppins'
    examples:
      solution: 'font-family: Poppins;'
      alternative: 'font-family: ''Poppins'', Arial, sans-serif;'
      wrong:
        - 'font-family: Helvetica;'
        - 'font-family: Lora, Poppins;'

  - id: article-font
    covers: Typography
    domain: type
    prompt: >-
      Write one CSS declaration that sets the typeface of an article's paragraphs on an Anthropic
      page. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'font(-family)? *:[^,;\n]*Lora'
    examples:
      solution: 'font-family: Lora;'
      alternative: 'font-family: "Lora", Georgia, serif;'
      wrong:
        - 'font-family: Inter;'
        - 'font-family: Poppins, Lora;'

  - id: title-stack
    covers: Typography
    domain: type
    prompt: >-
      Write the CSS font stack for an h2 in Anthropic's look, with a second choice for readers who
      lack the first. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'Poppins\W+Arial'
    examples:
      solution: 'font-family: Poppins, Arial;'
      alternative: '''Poppins'', ''Arial'', sans-serif'
      wrong:
        - 'font-family: Poppins, Georgia;'
        - 'font-family: Arial;'

  - id: article-stack
    covers: Typography
    domain: type
    prompt: >-
      Write the CSS font stack for running text in Anthropic's look, with a second choice for
      readers who lack the first. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: 'Lora\W+Georgia'
    examples:
      solution: 'font-family: Lora, Georgia;'
      alternative: '''Lora'', ''Georgia'', serif'
      wrong:
        - 'font-family: Lora, Arial;'
        - 'font-family: Georgia;'

  - id: locked-laptop-titles
    covers: [Typography, Font Management]
    domain: type
    prompt: >-
      I am making Anthropic slides on a laptop that has only the fonts that came with Windows. Which
      font should the titles use? Reply with only its name.
    grader:
      kind: exact
      ignore_case: true
      regex: 'Arial'
      not_regex: 'Georgia'
    examples:
      solution: 'Arial'
      alternative: 'Use Arial.'
      wrong:
        - 'Poppins'
        - 'Arial or Georgia'

  - id: locked-laptop-notes
    covers: [Typography, Font Management]
    domain: type
    prompt: >-
      I am writing an Anthropic report on a laptop that has only the fonts that came with Windows.
      Which font should the paragraphs use? Reply with only its name.
    grader:
      kind: exact
      ignore_case: true
      regex: 'Georgia'
      not_regex: 'Arial'
    examples:
      solution: 'Georgia'
      alternative: 'Use Georgia.'
      wrong:
        - 'Lora'
        - 'Arial or Georgia'

  - id: large-line
    covers: [Smart Font Application, Text Styling]
    domain: type
    prompt: >-
      A line on an Anthropic slide is set at 32 points. Which font should it have? Reply with only
      its name.
    grader:
      kind: exact
      ignore_case: true
      regex: 'Poppins'
      not_regex: 'Lora'
    examples:
      solution: 'Poppins'
      alternative: 'Poppins (or Arial)'
      wrong:
        - 'Lora'
        - 'Poppins or Lora'

  - id: small-line
    covers: [Smart Font Application, Text Styling]
    domain: type
    prompt: >-
      A line on an Anthropic slide is set at 14 points. Which font should it have? Reply with only
      its name.
    grader:
      kind: exact
      ignore_case: true
      regex: 'Lora'
      not_regex: 'Poppins'
    examples:
      solution: 'Lora'
      alternative: 'Lora (or Georgia)'
      wrong:
        - 'Poppins'
        - 'Poppins or Lora'

  - id: size-threshold
    covers: [Smart Font Application, Text Styling]
    domain: type
    prompt: >-
      My script restyles slides for Anthropic. From what size, in points, should it treat a line as
      a title? Reply with only the number.
    grader:
      kind: exact
      ignore_case: true
      regex: '\A\D*24\D*\Z'
    examples:
      solution: '24'
      alternative: '24 pt'
      wrong:
        - '18'
        - '18 or 24'

  - id: fonts-to-install
    covers: [Typography, Font Management]
    domain: type
    prompt: >-
      Which two font families should I install before I design for Anthropic? Reply with only their
      names.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - 'Poppins'
        - 'Lora'
    examples:
      solution: 'Poppins, Lora'
      alternative: 'Lora and Poppins'
      wrong:
        - 'Poppins, Arial'
        - 'Inter, Roboto'

  - id: chart-series
    covers: [Colors, Shape and Accent Colors]
    domain: applied
    prompt: >-
      A matplotlib chart for Anthropic has three lines. Write a Python list of their three colours,
      in order. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex: '(d97757|\b217,? *119,? *87\b)[\s\S]*(6a9bcc|\b106,? *155,? *204\b)[\s\S]*(788c5d|\b120,? *140,? *93\b)'
    examples:
      solution: '["#d97757", "#6a9bcc", "#788c5d"]'
      alternative: 'colors = [''#D97757'', ''#6A9BCC'', ''#788C5D'']'
      wrong:
        - '["orange", "blue", "green"]'
        - '["#788c5d", "#6a9bcc", "#d97757"]'

  - id: second-shape
    covers: [Colors, Shape and Accent Colors]
    domain: applied
    prompt: >-
      An Anthropic slide has a row of decorative circles, coloured in turn. What colour is the
      second? Reply with only its hex code.
    grader:
      kind: exact
      ignore_case: true
      regex: '6a9bcc'
      not_regex: '141413|faf9f5|b0aea5|e8e6dc|d97757|788c5d'
    examples:
      solution: '#6a9bcc'
      alternative: '6A9BCC'
      wrong:
        - '#d97757'
        - '#d97757 #6a9bcc'

  - id: fourth-shape
    covers: [Colors, Shape and Accent Colors]
    domain: applied
    prompt: >-
      An Anthropic slide has a row of five decorative squares, coloured in turn. What colour is the
      fourth? Reply with only its hex code.
    grader:
      kind: exact
      ignore_case: true
      regex: 'd97757'
      not_regex: '141413|faf9f5|b0aea5|e8e6dc|6a9bcc|788c5d'
    examples:
      solution: '#d97757'
      alternative: 'D97757'
      wrong:
        - '#b0aea5'
        - '#788c5d #d97757'

  - id: pptx-fill
    covers: [Colors, Shape and Accent Colors, Color Application]
    domain: applied
    prompt: >-
      Write the python-pptx RGBColor call for the first decorative shape on an Anthropic slide.
      Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - 'RGBColor'
        - '(\b217|0xd9),? *(119|0x77),? *(87\b|0x57)|from_string\(.d97757'
    examples:
      solution: 'RGBColor(217, 119, 87)'
      alternative: 'RGBColor.from_string("D97757")'
      wrong:
        - 'RGBColor(255, 128, 0)'
        - '#d97757'

  - id: pptx-text
    covers: [Colors, Color Application]
    domain: applied
    prompt: >-
      Write the python-pptx RGBColor call for the words on a light Anthropic slide. Reply with only
      that line.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - 'RGBColor'
        - '(\b20|0x14),? *(20|0x14),? *(19\b|0x13)|from_string\(.141413'
    examples:
      solution: 'RGBColor(20, 20, 19)'
      alternative: 'RGBColor(0x14, 0x14, 0x13)'
      wrong:
        - 'RGBColor(0, 0, 0)'
        - 'RGBColor(14, 14, 13)'

  - id: latex-colour
    covers: Colors
    domain: applied
    prompt: >-
      Write the LaTeX \definecolor line for a colour named brand: the one that Anthropic highlights
      with most. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - 'definecolor'
        - '(d97757|\b217,? *119,? *87\b)'
    examples:
      solution: '\definecolor{brand}{HTML}{D97757}'
      alternative: '\definecolor{brand}{RGB}{217,119,87}'
      wrong: '\definecolor{brand}{HTML}{FF7700}'

  - id: android-colour
    covers: Colors
    domain: applied
    prompt: >-
      Write the Android colors.xml entry for a screen's light background in Anthropic's look. Reply
      with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - '<color'
        - 'faf9f5'
    examples:
      solution: '<color name="background">#faf9f5</color>'
      alternative: '<color name="bg">#FFFAF9F5</color>'
      wrong: '<color name="background">#FFFFFF</color>'

  - id: night-banner
    covers: Colors
    domain: applied
    prompt: >-
      Write one inline style attribute for a dark banner with readable words, in Anthropic's look.
      Set only the two colours. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - 'background(-color)? *: *(#|rgb\()(141413|\b20,? *20,? *19\b)'
        - '(?<![-\w])color *: *(#|rgb\()(faf9f5|\b250,? *249,? *245\b)'
    examples:
      solution: 'style="background: #141413; color: #faf9f5"'
      alternative: 'style="color:#faf9f5;background-color:#141413"'
      wrong:
        - 'style="background: #faf9f5; color: #141413"'
        - 'style="background: black; color: white"'

  - id: gradient
    covers: Colors
    domain: applied
    prompt: >-
      Write a CSS linear-gradient from Anthropic's most important highlight colour to its next most
      important. Reply with only that line.
    grader:
      kind: exact
      ignore_case: true
      regex:
        - 'linear-gradient'
        - '(d97757|\b217,? *119,? *87\b)[\s\S]*(6a9bcc|\b106,? *155,? *204\b)'
    examples:
      solution: 'linear-gradient(#d97757, #6a9bcc)'
      alternative: 'background: linear-gradient(90deg, rgb(217, 119, 87), rgb(106, 155, 204));'
      wrong:
        - 'linear-gradient(orange, blue)'
        - 'linear-gradient(#d97757, #788c5d)'

  - id: odd-one-out
    covers: Colors
    domain: applied
    prompt: >-
      A draft poster for Anthropic uses #6a9bcc, #c4553a and #e8e6dc. One of them is off brand.
      Which? Reply with only its hex code.
    grader:
      kind: exact
      ignore_case: true
      regex: 'c4553a'
      not_regex: '6a9bcc|e8e6dc'
    examples:
      solution: '#c4553a'
      alternative: 'C4553A'
      wrong:
        - '#6a9bcc'
        - '#e8e6dc and #c4553a'
