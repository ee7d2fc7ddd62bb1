import json
import subprocess
import sys

import pytest

from tests.probes.static.probing import probe, rules
from tests.support.cli import cli, invoke, refusal, unwrapped
from tests.support.files import write, write_skill
from upliftbench.spec.errors import InputError


@pytest.fixture
def skill(tmp_path):
    return write_skill(tmp_path / "tags", "See [a](gone.md)")


def test_fail_on(skill):
    cli("probe", skill)
    cli("probe", skill, "--fail-on", "error")
    cli("probe", skill, "--fail-on", "warning", code=1)
    cli("probe", skill, "--fail-on", "warning", "--ignore", "link-broken")
    write(skill, {"SKILL.md": "No frontmatter."})
    cli("probe", skill, "--fail-on", "error", code=1)


def test_only(skill):
    assert rules(skill, only=["static-cost"], budget=1) == ["over-budget"]
    card = json.loads(
        invoke("probe", skill, "--only", "skill-shape, Static-Cost", "--format", "json")
    )
    assert card["tier0"]["probes"] == ["static-cost", "skill-shape"]
    assert card["tier0"]["uninstall"] == "not-run"


@pytest.mark.parametrize(("lang", "text"), [("en", "clean by construction"), ("zh-CN", "安装脚本")])
def test_the_card_says_where_and_why(skill, lang, text):
    output = invoke("probe", skill, "--lang", lang)
    assert "SKILL.md:6" in output and text in unwrapped(output)


def test_unknown_names_are_refused(skill):
    assert refusal("probe", skill, "--ignore", "link-brokn").endswith("use link-broken")
    with pytest.raises(InputError, match="static-cost, skill-shape"):
        probe(skill, only=["x"])


def test_the_static_path_imports_no_heavy_library(skill):
    script = (
        "import sys; from upliftbench.cli import cli\n"
        "cli.main(['probe', sys.argv[1]], standalone_mode=False)\n"
        "print({'numpy', 'scipy', 'openai', 'anthropic', 'httpx', 'requests'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, skill], capture_output=True, text=True)
    assert "link-broken" in done.stdout and done.stdout.endswith("set()\n")


def test_help_imports_no_command():
    script = (
        "import sys; from upliftbench.cli import cli\n"
        "cli.main(['--help'], standalone_mode=False)\n"
        "print({'pydantic', 'upliftbench.cli.run'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Measure a skill" in done.stdout and done.stdout.endswith("set()\n")
