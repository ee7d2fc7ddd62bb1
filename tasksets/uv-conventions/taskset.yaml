name: uv-conventions
version: 1.0.0
description: Model-written requests from a contributor to astral-sh/uv, for that project's AGENTS.md. Each needs one of its rules, in a one-line answer. They say nothing of how an agent would do in the repository itself.
limits:
  output_tokens: 60
tasks:
  - id: check-windows
    covers: AGENTS.md
    prompt: I am on Linux and changed code that only builds on Windows. Which command checks that it compiles? Answer in one line.
    grader:
      - kind: exact
        regex:
          - cargo xwin clippy
        ignore_case: true
    domain: tooling
    examples:
      solution:
        - answer: cargo xwin clippy
      alternative:
        - answer: Run `cargo xwin clippy --workspace`.
      wrong:
        - answer: cargo check --target x86_64-pc-windows-gnu
  - id: lint-windows-from-mac
    covers: AGENTS.md
    prompt: From a Mac, how do I lint my change to the Windows launcher? Give the command. Answer in one line.
    grader:
      - kind: exact
        regex:
          - cargo xwin clippy
        ignore_case: true
    domain: tooling
    examples:
      solution:
        - answer: cargo xwin clippy
      alternative:
        - answer: $ cargo xwin clippy -p launcher
      wrong:
        - answer: cargo clippy
  - id: bump-one-crate
    covers: AGENTS.md
    prompt: Give the command that moves serde to exactly 1.0.210 in the lockfile. Answer in one line.
    grader:
      - kind: exact
        regex:
          - cargo update.*--precise
        ignore_case: true
    domain: dependencies
    examples:
      solution:
        - answer: cargo update serde --precise 1.0.210
      alternative:
        - answer: '`cargo update -p serde --precise 1.0.210`'
      wrong:
        - answer: cargo update
  - id: patch-advisory
    covers: AGENTS.md
    prompt: An advisory is fixed in tokio 1.44.2. Which command should change our lockfile? Answer in one line.
    grader:
      - kind: exact
        regex:
          - cargo update.*--precise
        ignore_case: true
    domain: dependencies
    examples:
      solution:
        - answer: cargo update tokio --precise 1.44.2
      alternative:
        - answer: cargo update --precise 1.44.2 tokio
      wrong:
        - answer: cargo update -p tokio
  - id: tool-guide
    covers: AGENTS.md
    prompt: Which file of this repository tells me how to run its tools? Answer in one line.
    grader:
      - kind: exact
        regex:
          - CONTRIBUTING
        ignore_case: true
    domain: tooling
    examples:
      solution:
        - answer: CONTRIBUTING.md
      alternative:
        - answer: See the CONTRIBUTING file.
      wrong:
        - answer: README.md
  - id: formatter-guide
    covers: AGENTS.md
    prompt: I do not know how the formatter is run here. Name the document that I should open. Answer in one line.
    grader:
      - kind: exact
        regex:
          - CONTRIBUTING
        ignore_case: true
    domain: tooling
    examples:
      solution:
        - answer: CONTRIBUTING.md
      alternative:
        - answer: Open `CONTRIBUTING.md`.
      wrong:
        - answer: docs/style.md
  - id: silence-arguments-lint
    covers: AGENTS.md
    prompt: Write the attribute that turns off clippy::too_many_arguments for one function. Answer in one line.
    grader:
      - kind: exact
        regex:
          - '#\[expect\('
        not_regex:
          - '#\[allow\('
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: '#[expect(clippy::too_many_arguments)]'
      alternative:
        - answer: '`#[expect(clippy::too_many_arguments, reason = "a builder follows")]`'
      wrong:
        - answer: '#[allow(clippy::too_many_arguments)]'
  - id: silence-cast-lint
    covers: AGENTS.md
    prompt: Clippy flags cast_possible_truncation on a line that I know is right. Write the attribute to put above it. Answer in one line.
    grader:
      - kind: exact
        regex:
          - '#\[expect\('
        not_regex:
          - '#\[allow\('
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: '#[expect(clippy::cast_possible_truncation)]'
      alternative:
        - answer: Use `#[expect(clippy::cast_possible_truncation)]`.
      wrong:
        - answer: '#[allow(clippy::cast_possible_truncation)]'
  - id: output-test-crate
    covers: AGENTS.md
    prompt: Which crate should my test use to check a command's whole output? Answer in one line.
    grader:
      - kind: exact
        regex:
          - \binsta\b
        ignore_case: true
    domain: tests
    examples:
      solution:
        - answer: insta
      alternative:
        - answer: Use the `insta` crate.
      wrong:
        - answer: assert_cmd
  - id: error-message-test
    covers: AGENTS.md
    prompt: Write one line of Rust that checks the string `stderr` in a test of an error message. Answer in one line.
    grader:
      - kind: exact
        regex:
          - insta\b|snapshot!
        ignore_case: true
    domain: tests
    examples:
      solution:
        - answer: insta::assert_snapshot!(stderr);
      alternative:
        - answer: assert_snapshot!(stderr, @"");
      wrong:
        - answer: assert!(stderr.contains("error"));
  - id: test-folder
    covers: AGENTS.md
    prompt: In which folder does a test of a new flag's behaviour belong? Answer in one line.
    grader:
      - kind: exact
        regex:
          - (?<![\w-])it/
        ignore_case: true
    domain: tests
    examples:
      solution:
        - answer: it/
      alternative:
        - answer: crates/uv/tests/it/
      wrong:
        - answer: src/
  - id: test-kind
    covers: AGENTS.md
    prompt: I fixed a bug in the resolver. What kind of test should I add for it? Name one kind. Answer in one line.
    grader:
      - kind: exact
        regex:
          - integration
        not_regex:
          - ^\W*(add )?(an? )?unit
        ignore_case: true
    domain: tests
    examples:
      solution:
        - answer: An integration test.
      alternative:
        - answer: Add an integration test, not a unit test.
      wrong:
        - answer: A unit test.
  - id: before-new-test
    covers: AGENTS.md
    prompt: What is the first thing to find out before I write a new test? Answer in one line.
    grader:
      - kind: exact
        regex:
          - already|existing
        ignore_case: true
    domain: tests
    examples:
      solution:
        - answer: Whether an existing test covers it.
      alternative:
        - answer: If the behaviour is already tested.
      wrong:
        - answer: Which framework to install.
  - id: run-after-edit
    covers: AGENTS.md
    prompt: I changed one parser, whose test is called parse_marker. Give the command to test my change. Answer in one line.
    grader:
      - kind: exact
        regex:
          - cargo (test|nextest).*parse_marker
        ignore_case: true
    domain: tests
    examples:
      solution:
        - answer: cargo test parse_marker
      alternative:
        - answer: cargo nextest run parse_marker
      wrong:
        - answer: cargo test --workspace
  - id: try-a-change
    covers: AGENTS.md
    prompt: Give the command that builds the program so that I can try my small change. Answer in one line.
    grader:
      - kind: exact
        regex:
          - cargo (build|run)
        not_regex:
          - --release
        ignore_case: true
    domain: tooling
    examples:
      solution:
        - answer: cargo build
      alternative:
        - answer: '`cargo run -- --help`'
      wrong:
        - answer: cargo build --release
  - id: reproduce-slowness
    covers: AGENTS.md
    prompt: A user reports that locking is slow. Give the command that builds the program so that I can reproduce it. Answer in one line.
    grader:
      - kind: exact
        regex:
          - cargo (build|run).*(--release|--profile[ =]release)
        ignore_case: true
    domain: tooling
    examples:
      solution:
        - answer: cargo build --release
      alternative:
        - answer: cargo run --profile release -- lock
      wrong:
        - answer: cargo build
  - id: print-optional
    covers: AGENTS.md
    prompt: '`name` is an Option<String>. Write one line of Rust that prints it. Answer in one line.'
    grader:
      - kind: exact
        regex:
          - if let Some
        not_regex:
          - \.unwrap\(\)
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: if let Some(name) = name { println!("{name}"); }
      alternative:
        - answer: '`if let Some(text) = &name { println!("{}", text) }`'
      wrong:
        - answer: println!("{}", name.unwrap());
  - id: use-first-item
    covers: AGENTS.md
    prompt: Write one line of Rust that passes the first item of the vector `paths` to `open`. Answer in one line.
    grader:
      - kind: exact
        regex:
          - if let|\?|\bmatch\b|\.map\(
        not_regex:
          - \.unwrap\(\)|\[0\]
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: if let Some(path) = paths.first() { open(path); }
      alternative:
        - answer: open(paths.first()?);
      wrong:
        - answer: open(paths.first().unwrap());
  - id: two-options
    covers: AGENTS.md
    prompt: '`a` and `b` are Options. Write only the opening line of an `if` that binds both. Answer in one line.'
    grader:
      - kind: exact
        regex:
          - '&& *let\b'
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: if let Some(x) = a && let Some(y) = b {
      alternative:
        - answer: '`if let Some(a) = a &&let Some(b) = b {`'
      wrong:
        - answer: if let (Some(x), Some(y)) = (a, b) {
  - id: flatten-nested
    covers: AGENTS.md
    prompt: 'Rewrite as one condition: `if let Some(tool) = tool { if let Ok(path) = tool.path() { run(path) } }` Answer in one line.'
    grader:
      - kind: exact
        regex:
          - '&& *let\b'
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: if let Some(tool) = tool && let Ok(path) = tool.path() { run(path) }
      alternative:
        - answer: |-
            if let Some(tool) = tool
            && let Ok(path) = tool.path()
      wrong:
        - answer: tool.map(|t| t.path().map(run));
  - id: comment-raw-pointer
    covers: AGENTS.md
    prompt: Write the comment that goes above `unsafe { *pointer }`, where the pointer comes from a live Box. Answer in one line.
    grader:
      - kind: exact
        regex:
          - (?-i:SAFETY)
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: '// SAFETY: it comes from a live Box.'
      alternative:
        - answer: '/* SAFETY: the Box outlives this read */'
      wrong:
        - answer: // The pointer is valid.
  - id: comment-ffi-call
    covers: AGENTS.md
    prompt: Write the comment that goes above `unsafe { libc::getpid() }`. Answer in one line.
    grader:
      - kind: exact
        regex:
          - (?-i:SAFETY)
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: '// SAFETY: getpid cannot fail.'
      alternative:
        - answer: '`// SAFETY: it takes no arguments.`'
      wrong:
        - answer: // Get the process id.
  - id: doc-link
    covers: AGENTS.md
    prompt: Write a one-line Rust doc comment for a function that returns a Manifest. Answer in one line.
    grader:
      - kind: exact
        regex:
          - \[`Manifest`\]
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: /// Returns the [`Manifest`].
      alternative:
        - answer: /// Reads a [`Manifest`] from disk.
      wrong:
        - answer: /// Returns the Manifest.
  - id: doc-link-error
    covers: AGENTS.md
    prompt: Write a one-line Rust doc comment which says that the function fails with a LockError. Answer in one line.
    grader:
      - kind: exact
        regex:
          - \[`LockError`\]
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: /// Fails with a [`LockError`].
      alternative:
        - answer: /// Returns [`LockError`] on failure.
      wrong:
        - answer: /// Fails with a `LockError`.
  - id: name-a-variable
    covers: AGENTS.md
    prompt: 'Improve this line: `let ver = package.version();` Answer in one line.'
    grader:
      - kind: exact
        regex:
          - let version\b
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: let version = package.version();
      alternative:
        - answer: '`let version: Version = package.version();`'
      wrong:
        - answer: let v = package.version();
  - id: name-python-bound
    covers: AGENTS.md
    prompt: Write one line of Rust that keeps `metadata.python_requirement()` in a variable, named as this project would name it. Answer in one line.
    grader:
      - kind: exact
        regex:
          - let (requires_python|python_requirement)\b
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: let requires_python = metadata.python_requirement();
      alternative:
        - answer: let python_requirement = metadata.python_requirement();
      wrong:
        - answer: let req = metadata.python_requirement();
  - id: import-place
    covers: AGENTS.md
    prompt: Only one function of my file needs HashMap. Where does its `use` line go? Answer in one line.
    grader:
      - kind: exact
        regex:
          - \btop\b
        not_regex:
          - (inside|within|top of) (of )?(the|that|your) function
        ignore_case: true
    domain: style
    examples:
      solution:
        - answer: At the top of the file.
      alternative:
        - answer: Use a top-level import.
      wrong:
        - answer: Inside the function.
  - id: privileged-workflow
    covers: AGENTS.md
    prompt: A workflow with write access must start when a fork opens a pull request. Which file do I edit to set that up? Answer in one line.
    grader:
      - kind: exact
        regex:
          - automations-dispatch\.json
        ignore_case: true
    domain: ci
    examples:
      solution:
        - answer: .github/automations-dispatch.json
      alternative:
        - answer: Edit `automations-dispatch.json`.
      wrong:
        - answer: .github/workflows/ci.yml
  - id: trigger-lint
    covers: AGENTS.md
    prompt: The dangerous-triggers lint fails on my new workflow, since its event is not supported yet. What should I do? Answer in one line.
    grader:
      - kind: exact
        regex:
          - dispatch
        ignore_case: true
    domain: ci
    examples:
      solution:
        - answer: Extend the dispatcher in another pull request.
      alternative:
        - answer: Add the event to the automation dispatch first.
      wrong:
        - answer: Add an ignore comment.
  - id: red-clippy
    covers: AGENTS.md
    prompt: Clippy warns on my branch, in a file that I barely touched. Is the likelier cause my change, or main? Answer with one of those. Answer in one line.
    grader:
      - kind: exact
        regex:
          - \b(your|my) change
        not_regex:
          - ^\W*main\b|\bor main\b
        ignore_case: true
    domain: tooling
    examples:
      solution:
        - answer: Your change.
      alternative:
        - answer: Most likely my change.
      wrong:
        - answer: Main.
