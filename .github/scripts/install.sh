#!/usr/bin/env bash
# Install this copy of UpliftBench apart from the job's Python, and print its bin folder.
# Usage: install.sh static|full
set -euo pipefail
cd "$(dirname "$0")/../.."

# Named for its content, so a second use of the same version installs nothing.
content=$(find pyproject.toml upliftbench tasksets -type f ! -name '*.pyc' -exec cksum {} + |
  sort | cksum | tr ' ' -)
folder=$RUNNER_TOOL_CACHE/upliftbench/$1-$content

if [[ ! -e $folder/complete ]]; then
  rm -rf "$folder"
  python3 -I -m pip install --quiet --disable-pip-version-check --no-compile \
    --target "$folder/uv" uv==0.13.15
  uv() { "$folder/uv/bin/uv" --quiet --no-config "$@"; }
  uv venv --no-project --python '>=3.11' "$folder/env"
  if [[ $1 == static ]]; then
    # Most of the download, and the static probes import none of it.
    printf '%s\n' anthropic genai-prices numpy openai scipy >"$folder/unused.txt"
    what=(--excludes "$folder/unused.txt" .)
  else
    what=('.[local,browser]')
  fi
  uv pip install --python "$folder/env" --reinstall-package upliftbench "${what[@]}"
  touch "$folder/complete"
fi >&2
echo "$folder/env/bin"
