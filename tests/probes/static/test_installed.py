"""`probe --installed`, on a made-up home."""

import json

import pytest

from tests.support.cli import cli, invoke, refusal
from tests.support.files import DESCRIPTION, about, write, write_skill
from upliftbench.skills.tokens import count_tokens


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


def install(folder):
    write_skill(folder, f"Do {folder.name}.", description=about(folder.name))
    return count_tokens(f"{folder.name}: {about(folder.name)}")


def installed():
    static = json.loads(invoke("probe", "--installed", "--format=json"))["tier0"]
    costs = {agent["name"]: (agent["skills"], agent["always_on"]) for agent in static["installed"]}
    return costs, [(found["rule"], found["file"]) for found in static["findings"]]


def test_each_agent_pays_for_the_folders_that_it_reads(home):
    tea, milk = install(home / ".claude/skills/tea"), install(home / ".agents/skills/milk")
    salt = install(home / ".codex/skills/salt")
    (home / ".claude/skills/milk").symlink_to(home / ".agents/skills/milk")
    install(home / "project/.claude/skills/elsewhere")
    assert installed() == ({"Claude Code": (2, tea + milk), "Codex": (2, milk + salt)}, [])
    assert "~/.claude/skills" in invoke("probe", "--installed")


def test_only_the_installed_version_of_a_plugin_counts_with_its_commands(home):
    cache = home / ".claude/plugins/cache/market/kit"
    install(cache / "2.0/skills/later")
    tea = install(cache / "1.0/skills/tea")
    files = {".claude-plugin/plugin.json": '{"name": "kit"}', "commands/go.md": "Ship it"}
    entry = {"scope": "user", "installPath": str(write(cache / "1.0", files))}
    index = {"version": 2, "plugins": {"kit@market": [entry]}}
    write(home, {".claude/plugins/installed_plugins.json": json.dumps(index)})
    assert installed()[0] == {"Claude Code": (1, tea + count_tokens("go: Ship it"))}
    write(home, {".claude/plugins/installed_plugins.json": "{"})
    assert "installed_plugins.json:1" in refusal("probe", "--installed")


def test_duplicates_and_collisions_are_named(home):
    for folder in (".agents/skills/tea", ".codex/skills/tea", ".codex/skills/chai"):
        write_skill(home / folder, "Brew.", description=DESCRIPTION)
    assert sorted(installed()[1]) == [
        ("description-collision", "~/.codex/skills/chai/SKILL.md"),
        ("name-duplicate", "~/.codex/skills/tea/SKILL.md"),
    ]
    cli("probe", "--installed", "--fail-on=warning", code=1)


def test_a_variable_moves_an_agents_folder(home, monkeypatch):
    install(home / ".claude/skills/tea")
    milk = install(home / "work/skills/milk")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
    assert installed()[0] == {"Claude Code": (1, milk)}


def test_an_empty_home_or_a_path_is_refused():
    assert "no skill or plugin is installed" in refusal("probe", "--installed")
    assert "leave out PATH" in refusal("probe", ".", "--installed")


@pytest.mark.parametrize("is_a_copy", [True, False])
def test_a_plugins_skill_clashes_with_a_namesake_only_if_it_is_a_copy(home, is_a_copy):
    install(home / ".claude/skills/tea")
    folder = home / ".claude/plugins/cache/market/kit/1.0/skills/tea"
    write_skill(folder, "Brew.", description=about("tea" if is_a_copy else "chai"))
    assert [rule for rule, _ in installed()[1]] == ["name-duplicate"] * is_a_copy
