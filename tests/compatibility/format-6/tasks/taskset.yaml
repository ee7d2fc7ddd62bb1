name: reports
version: 1.0.0
tasks:
  - id: totals
    prompt: Write the totals.
    follow_ups: [Now sort them.]
    image: python:3.13
    user: agent
    workdir: /app
    grader:
      kind: verifier
      files: checks
      score: final
      steps:
        - {name: write, min_reward: {reward: 1}, collect: [ls]}
        - {name: sort, user: root, separate: {copies: [/app/totals.csv], env: {STAGE: test}}}
  - id: greet
    prompt: Greet me.
    grader: {kind: rubric, checklist: It is kind.}
    examples: {solution: Good morning., wrong: Go away.}
