"""Marketplaces and large repositories: what is counted, and which findings are worth giving."""

import json

import pytest

from tests.probes.static.probing import probe, rules
from tests.support.cli import cli, invoke, unwrapped
from tests.support.files import DESCRIPTION, about, commit, git, write, write_skill
from upliftbench.skills.tokens import count_tokens


def marketplace(root, *plugins):
    listed = [{"name": name, "source": f"./plugins/{name}"} for name in plugins]
    write(root, {".claude-plugin/marketplace.json": json.dumps({"name": "m", "plugins": listed})})


def plugin(root, name, *skills):
    folder = root / "plugins" / name
    for skill in skills:
        write_skill(folder / "skills" / skill, f"Do {skill}.", description=about(skill))
    return write(folder, {".claude-plugin/plugin.json": json.dumps({"name": name})})


def test_skills_beside_a_marketplace_are_counted_with_their_errors(tmp_path):
    marketplace(tmp_path, "kit")
    plugin(tmp_path, "kit", "tags")
    write_skill(tmp_path / "skills/notes", "Go.", description=about("notes"))
    write(tmp_path, {"skills/bare/SKILL.md": "Stop."})
    done = cli("probe", tmp_path, "--format=json", "--fail-on=error", code=1)
    static = json.loads(done.out)["tier0"]
    assert sorted(skill["name"] for skill in static["skills"]) == ["bare", "notes", "tags"]
    errors = [(x["rule"], x["file"]) for x in static["findings"] if x["severity"] == "error"]
    assert errors == [("frontmatter-missing", "skills/bare/SKILL.md")]


def test_skills_moved_to_an_unlisted_plugin_are_moves_and_are_not_in_the_manifest(tmp_path):
    root, names = tmp_path / "repo", [f"s{n}" for n in range(10)]
    marketplace(root, "kit")
    plugin(root, "kit", "stays", *names)
    write_skill(root / "plugins/kit/skills/s0", "See [a](gone.md)", description=about("s0"))
    commit(root)
    (plugin(root, "new") / "skills").mkdir()
    git(root, "mv", *(f"plugins/kit/skills/{name}" for name in names), "plugins/new/skills")
    change = probe(root, against="HEAD").change
    assert (change.total, change.fixed_findings) == (0, ())
    assert {(x.old_path, x.path) for x in change.skills} == {
        (f"plugins/kit/skills/{name}", f"plugins/new/skills/{name}") for name in names
    }
    assert {(x.rule, x.severity) for x in change.new_findings} == {
        ("skill-not-in-manifest", "warning")
    }
    assert "10 moved" in invoke("probe", root, "--against=HEAD")


def test_a_plugin_that_moves_from_under_its_marketplace_has_no_new_grant(tmp_path):
    marketplace(tmp_path, "kit")
    command = "---\nallowed-tools: Bash\n---\nShip it."
    write(plugin(tmp_path, "kit", "tags"), {"commands/ship.md": command})
    commit(tmp_path)
    git(tmp_path, "mv", "plugins/kit", "kit")
    assert probe(tmp_path, against="HEAD").change.new_findings == ()


def test_a_renamed_skill_is_the_same_skill(tmp_path):
    body = "\n".join(f"Step {n}." for n in range(9))
    write_skill(tmp_path / "skills/tags", body)
    commit(tmp_path)
    git(tmp_path, "rm", "-r", "skills/tags")
    write_skill(tmp_path / "skills/labels", body)
    (skill,) = probe(tmp_path, against="HEAD").change.skills
    assert (skill.old_name, skill.name) == ("tags", "labels")


def test_a_link_that_leaves_the_path_is_broken_only_if_nothing_is_there(tmp_path):
    write_skill(tmp_path / "skills/tea", "See [it](../../kettle/SKILL.md).")
    assert rules(tmp_path / "skills") == ["link-broken"]
    write(tmp_path, {"kettle/SKILL.md": "Boil."})
    assert rules(tmp_path / "skills") == ["link-outside-skill"]


def test_a_broken_link_to_a_neighbour_gets_the_right_path_and_stays_an_old_finding(tmp_path):
    write_skill(tmp_path / "skills/tea", "See [it](../../tools/kettle/SKILL.md).")
    commit(tmp_path)
    write_skill(tmp_path / "skills/kettle", "Boil.", description=about("kettle"))
    static = probe(tmp_path, against="HEAD")
    assert "but ../kettle/SKILL.md does" in static.findings[0].message
    assert static.change.new_findings == ()


def test_a_signature_is_not_read_by_an_agent(tmp_path):
    signature = "".join(f"{n * 7919:x}Qz" for n in range(8000))
    static = probe(write_skill(tmp_path / "tea", "Brew.", {"skill.oms.sig": signature}))
    assert count_tokens(signature) > static.budget
    assert (static.findings, static.totals.resources) == ((), 0)


def test_many_small_references_are_a_note_and_one_large_one_a_warning(tmp_path):
    def severity(folder, files):
        body = " ".join(f"Read {name}." for name in files)
        found = probe(write_skill(tmp_path / folder, body, files)).findings
        return [one.severity for one in found if one.rule == "over-budget"]

    assert severity("many", {f"{n}.md": "word " * 3000 for n in range(4)}) == ["note"]
    assert severity("one", {"all.md": "word " * 12000}) == ["warning"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [("references/timing.md", ["link-broken"]), ("src/timing.md", []), ("references/*.md", [])],
)
def test_a_path_in_backticks_is_checked_where_its_folder_is_the_skills(tmp_path, path, expected):
    body = f"Read `references/water.md` and `{path}`, or the milk skill's `references/milk.md`."
    assert rules(write_skill(tmp_path / "tea", body, {"references/water.md": "Hot."})) == expected


@pytest.mark.parametrize(
    ("first", "second", "collides"),
    [
        (DESCRIPTION, DESCRIPTION, True),
        (DESCRIPTION, DESCRIPTION.upper().replace("GIVES", "Lists"), True),
        (
            "说明团队如何命名和标记每一次发布的版本",
            "说明团队如何命名和标记每一次发布的版本号",
            True,
        ),
        (f"{DESCRIPTION} For tea.", f"{DESCRIPTION} For coffee.", False),
        (DESCRIPTION, "Brews tea at the right heat. Use when the user asks for a cup.", False),
    ],
)
def test_descriptions_that_collide(tmp_path, first, second, collides):
    write_skill(tmp_path / "tea", "Go.", description=first)
    write_skill(tmp_path / "coffee", "Stop.", description=second)
    assert rules(tmp_path).count("description-collision") == collides


def test_all_of_a_plugins_text_is_counted_or_listed_as_not_counted(tmp_path):
    marketplace(tmp_path, "kit")
    hook = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo Be brief now"}]}]}
    files = {
        "commands/ship.md": "---\ndescription: Ships a release\n---\nShip it.",
        "agents/checker.md": "---\nname: checker\ndescription: Checks a release\n---\nCheck.",
        ".mcp.json": json.dumps({"mcpServers": {"tracker": {"command": "npx"}}}),
        "hooks/hooks.json": json.dumps({"hooks": hook}),
    }
    write(plugin(tmp_path, "kit", "tags"), files)
    static = probe(tmp_path)
    assert {(part.kind, part.name): part.tokens for part in static.plugin_parts} == {
        ("command", "ship"): count_tokens("ship: Ships a release"),
        ("agent", "checker"): count_tokens("checker: Checks a release"),
        ("mcp-server", "tracker"): None,
    }
    assert static.hook_tokens == count_tokens("Be brief now")
    always = static.totals.catalog + static.hook_tokens
    always += sum(part.tokens or 0 for part in static.plugin_parts)
    card = unwrapped(invoke("probe", tmp_path))
    assert f"{always} tokens in every conversation" in card
    assert "tracker" in card


@pytest.mark.parametrize(
    ("name", "is_valid"),
    [("café", True), ("cafe\u0301", True), ("技能", True), ("Café", False), ("tea_time", False)],
)
def test_a_name_may_be_in_any_script(tmp_path, name, is_valid):
    assert rules(write_skill(tmp_path / name, "Go.")) == ["name-invalid"] * (not is_valid)


@pytest.mark.parametrize("size", [500, 501])
def test_compatibility_holds_500_characters(tmp_path, size):
    write_skill(tmp_path / "tea", "Go.", description=f"{DESCRIPTION}\ncompatibility: {'a' * size}")
    assert rules(tmp_path) == ["compatibility-too-long"] * (size > 500)
