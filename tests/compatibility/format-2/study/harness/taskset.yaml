# Frozen by `upliftbench study`. Do not edit.
name: releases
version: '1'
tasks:
  - id: ask
    prompt: What is the codeword?
    grader:
      - kind: exact
        contains:
          - heliotrope
  - id: tag
    prompt: Name the word in the tag.
    grader:
      - kind: exact
        contains:
          - heliotrope
