name: releases
version: "1"
tasks:
  - {id: ask, prompt: "What is the codeword?", grader: {kind: exact, contains: heliotrope}, examples: {solution: heliotrope, wrong: "No."}}
  - {id: tag, prompt: "Name the word in the tag.", grader: {kind: exact, contains: heliotrope}, examples: {solution: heliotrope, wrong: "No."}}
