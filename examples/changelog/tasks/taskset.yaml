name: changelog
version: 1.0.0
tasks:
  - id: a-fix
    prompt: Record in the changelog that we repaired the export of empty tables.
    fixture: project
    grader: {kind: tests, command: sh check.sh fix export, files: graders}
  - id: a-feature
    prompt: Record in the changelog that there is now a dark theme.
    fixture: project
    grader: {kind: tests, command: sh check.sh new theme, files: graders}
