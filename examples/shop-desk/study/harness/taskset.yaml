# Frozen by `upliftbench study`. Do not edit.
name: shop-desk
version: 1.0.0
tasks:
  - id: closing-day
    prompt: On which weekday is the Larkfield shop closed? Answer briefly.
    grader:
      - kind: exact
        regex:
          - wednesday
        not_regex:
          - monday|tuesday|thursday|friday
        ignore_case: true
    limits:
      turns: 3
      output_tokens: 80
  - id: storage-time
    prompt: How long does Larkfield keep a bicycle that is not collected? Answer briefly.
    grader:
      - kind: exact
        regex:
          - \b45\b|forty.five
        ignore_case: true
    limits:
      turns: 3
      output_tokens: 80
