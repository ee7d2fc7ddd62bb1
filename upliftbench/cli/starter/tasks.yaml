# These two tasks only show the form. Replace them with work that your skill should improve,
# asked as a user would ask, then check them with: upliftbench taskset validate evals
# A verdict that holds beyond your own tasks needs 30 or more.
name: starter
version: 0.1.0
tasks:
  - id: release-tag
    prompt: Which tag do we give the third release of March? Answer with the tag alone.
    grader: {kind: exact, contains: ["rel-03.3"]}
    # Answers that test the grader. The agent never sees them.
    examples: {solution: rel-03.3, wrong: v3.3.0}

  - id: branch-name
    prompt: Name the branch for a fix to ticket 482. Answer with the name alone.
    grader: {kind: exact, regex: '\bfix/482\b'}
    examples: {solution: fix/482, wrong: bugfix-482}
