#!/bin/sh
# Passes when the Unreleased section has an item of kind $1 that mentions $2.
sed -n '/^## Unreleased/,/^## [0-9]/p' CHANGELOG.md | grep -Eiq "^[-*] \[$1\].*$2"
