name: releases
version: 1.0.0
tasks:
  - id: t0
    prompt: What is the codeword of release 0?
    covers: Releases
    files: {notes.txt: Nothing yet.}
    env: {STAGE: test}
    tools: [read_file]
    grader:
      - {kind: exact, name: goal, regex: '\S'}
      - {kind: exact, name: conventions, contains: heliotrope}
  - id: t1
    prompt: What is the codeword of release 1?
    covers: [SKILL.md]
    follow_ups: [Are you sure?]
    grader:
      - {kind: exact, name: goal, regex: '\S'}
      - {kind: exact, name: conventions, contains: heliotrope}
