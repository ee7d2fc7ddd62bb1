"""Stand-ins for the actions that benchmark.yml uses. They keep their files under $STORE."""

import json
import sys
from pathlib import Path

from tests.support.files import write

INPUTS = (
    *("name", "path", "overwrite", "pattern", "merge-multiple", "run-id", "github-token"),
    *("key", "restore-keys", "repository", "ref", "persist-credentials"),
)
SCRIPTS = {
    # test_action.py covers the real install. This one hands over the tests' own environment.
    "checkout@v7": f"""
        mkdir -p "$path/.github/scripts"
        echo "echo $commands:{Path(sys.executable).parent}" >"$path/.github/scripts/install.sh"
        touch "$path/.github/scripts/sandbox.sh"
    """,
    "upload-artifact@v7": """
        to=$STORE/artifacts/$GITHUB_RUN_ID/$name
        [[ $overwrite != true ]] || rm -rf "$to"
        mkdir -p "${to%/*}"
        mkdir "$to"
        if [[ -d $path ]]; then cp -r "$path"/* "$to" || true; else cp "$path" "$to"; fi
    """,
    "download-artifact@v8": """
        shopt -s nullglob
        for found in "$STORE/artifacts/$run_id"/$pattern/*; do
          mkdir -p "$path" && cp "$found" "$path"
        done
    """,
    "cache@v5/save": 'mkdir -p "$STORE/cache" && cp -r "$path" "$STORE/cache/$key"',
    "cache@v5/restore": """
        if newest=$(compgen -G "$STORE/cache/$restore_keys*" | sort -V | tail -1); then
          mkdir -p "$path" && cp "$newest"/* "$path"
        fi
    """,
}


def storage_actions(folder, commands):
    """`commands` is a folder that goes first on PATH."""
    env = {name.replace("-", "_"): f"${{{{ inputs.{name} }}}}" for name in INPUTS}
    env["commands"] = commands
    for name, script in SCRIPTS.items():
        action = {
            "inputs": {name: {"default": ""} for name in INPUTS},
            "runs": {"using": "composite", "steps": [{"shell": "bash", "env": env, "run": script}]},
        }
        write(folder, {f"{name}/action.yml": json.dumps(action)})
    return {f"actions/{path.name}": path for path in folder.iterdir()}
