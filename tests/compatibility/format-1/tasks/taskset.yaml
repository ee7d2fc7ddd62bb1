name: releases
version: 1.0.0
tasks:
  - id: with-files
    prompt: What is the codeword of the next release?
    fixture: start
    tools: [read_file]
    grader: {kind: exact, contains: heliotrope}
    examples: {solution: heliotrope, alternative: It is heliotrope., wrong: aster}
  - id: plain
    prompt: What was the codeword of the last release?
    domain: history
    grader: {kind: exact, regex: 'helio\w+', ignore_case: true}
    examples: {solution: heliotrope, alternative: Heliotrope., wrong: aster}
