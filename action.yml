name: UpliftBench
description: Says what a pull request does to your Agent Skills' token cost, shape and permissions. No key, no model.
branding:
  icon: trending-up
  color: green

# An input left empty takes its value from upliftbench.yaml, or else the default named here.
inputs:
  path:
    description: A skill, a plugin, a context file or a whole repository.
    default: .
  budget:
    description: The most tokens that an agent should have to read of one skill. The default is 10000.
  fail-on:
    description: >-
      `error` or `warning` fails the step on any finding that is at least so severe. `new-error` or
      `new-warning` fails it only on one that the change brings. By default it never fails.
  comment:
    description: Whether to comment on the pull request. The default is true.
  lang:
    description: The card's language, `en` (the default) or `zh-CN`.
  token:
    description: "Writes the comment. It needs `pull-requests: write`."
    default: ${{ github.token }}

outputs:
  card:
    description: The path of the card as JSON.
    value: ${{ steps.probe.outputs.card }}
  sarif:
    description: The path of the findings as SARIF 2.1.0, for code scanning.
    value: ${{ steps.probe.outputs.sarif }}
  skills:
    description: The number of skills.
    value: ${{ steps.probe.outputs.skills }}
  catalog-tokens:
    description: Tokens of all names and descriptions, paid in every conversation.
    value: ${{ steps.probe.outputs.catalog-tokens }}
  activation-tokens:
    description: Tokens of all SKILL.md bodies.
    value: ${{ steps.probe.outputs.activation-tokens }}
  resources-tokens:
    description: Tokens of the skills' other text files.
    value: ${{ steps.probe.outputs.resources-tokens }}
  hook-tokens:
    description: Tokens that plugins' hooks always add.
    value: ${{ steps.probe.outputs.hook-tokens }}
  plugin-tokens:
    description: Tokens that plugins' commands and agents always add.
    value: ${{ steps.probe.outputs.plugin-tokens }}
  tokens-added:
    description: The change in all tokens against the base. Empty without a base.
    value: ${{ steps.probe.outputs.tokens-added }}
  errors:
    description: The number of findings that are errors.
    value: ${{ steps.probe.outputs.errors }}
  warnings:
    description: The number of findings that are warnings.
    value: ${{ steps.probe.outputs.warnings }}
  comment-url:
    description: The comment's address. Empty if none was posted.
    value: ${{ steps.probe.outputs.comment-url }}

runs:
  using: composite
  steps:
    - name: Install UpliftBench
      id: install
      shell: bash
      env:
        SCRIPTS: ${{ github.action_path }}/.github/scripts
        PACKAGE: ${{ inputs.path || '.' }}
      run: |
        bin=$(bash "$SCRIPTS/install.sh" static)
        echo "bin=$bin" >>"$GITHUB_OUTPUT"
        if "$bin/python" -I -m upliftbench.github.needs_sandbox "$PACKAGE"; then
          echo "The package has install scripts, which run only under bubblewrap."
          bash "$SCRIPTS/sandbox.sh"
        fi

    - name: Probe the skills
      id: probe
      shell: bash
      env:
        BIN: ${{ steps.install.outputs.bin }}
        PACKAGE: ${{ inputs.path || '.' }}
        BUDGET: ${{ inputs.budget }}
        FAIL_ON: ${{ inputs.fail-on }}
        COMMENT: ${{ inputs.comment }}
        CARD_LANG: ${{ inputs.lang }}
        GITHUB_TOKEN: ${{ inputs.token }}
      # -I keeps the checkout and the job's PYTHONPATH out of our imports.
      run: |
        "$BIN/python" -I -m upliftbench pr-comment \
          ${BUDGET:+"--budget=$BUDGET"} ${FAIL_ON:+"--fail-on=$FAIL_ON"} \
          ${COMMENT:+"--comment=$COMMENT"} ${CARD_LANG:+"--lang=$CARD_LANG"} -- "$PACKAGE"
