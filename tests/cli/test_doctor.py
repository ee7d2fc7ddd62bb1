"""PATH holds only what a test puts there, so no agent CLI of this machine is ever run."""

import re
import sys

import pytest

from tests.support.cli import cli
from tests.support.needs import program
from upliftbench.cli import doctor


def states(output):
    return {name: state for state, name in re.findall(r"^  (\w+) +(.+?) +for ", output, re.M)}


def test_a_bare_machine_is_told_how_to_get_each_part(tmp_path):
    output = cli("doctor", env={"PATH": str(tmp_path), "UPLIFT_CHROMIUM": "none"}, process=True).out
    for name in ("git", "bubblewrap", "Chromium", "Claude Code", "Codex"):
        assert states(output)[name] == "missing"
    for fix in ("git-scm.com", "playwright install", "@anthropic-ai/claude-code", "@openai/codex"):
        assert fix in output


@pytest.mark.system
def test_programs_and_keys_are_found_and_no_key_is_shown(tmp_path):
    for name in ("git", "bwrap"):
        (tmp_path / name).symlink_to(program(name))
    keys = {"GOOGLE_API_KEY": "dummy-zq81", "ANTHROPIC_API_KEY": " "}
    done = cli(
        "doctor", env={"PATH": str(tmp_path), "UPLIFT_CHROMIUM": "none", **keys}, process=True
    )
    found = states(done.out)
    assert (found["git"], found["bubblewrap"], found["GOOGLE_API_KEY"]) == ("ok", "ok", "ok")
    assert (found["ANTHROPIC_API_KEY"], found["OPENAI_API_KEY"]) == ("missing", "missing")
    assert "zq81" not in done.out + done.err


def test_a_missing_extra_comes_with_its_install_command(monkeypatch):
    monkeypatch.setattr(doctor, "GROUPS", {"Extras": doctor.GROUPS["Extras"]})
    monkeypatch.setitem(sys.modules, "gguf", None)
    output = cli("doctor").out
    assert states(output)["local"] == "missing"
    assert "pip install 'upliftbench[local] @ git+" in output
