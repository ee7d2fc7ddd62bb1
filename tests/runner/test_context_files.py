"""AGENTS.md, CLAUDE.md and GEMINI.md as the thing that is measured."""

import json
from pathlib import Path

import pytest

from tests.ablation.test_ablate import FILLER, SECTIONS, ablate, body_of, findings
from tests.ablation.test_ablate import reader as section_reader
from tests.ablation.test_ablate import setup as ablation
from tests.support.cli import cli, refusal
from tests.support.files import commit, write
from tests.support.runs import BODY, DB, RULE, reader, run, write_tasks
from tests.support.stand_in import StandIn, tool
from upliftbench.skills.tokens import count_tokens
from upliftbench.store.database import Database
from upliftbench.store.trials import get_attempt


def probe(*arguments):
    return json.loads(cli("probe", *arguments, "--format", "json").out)["tier0"]


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "agents.md"])
def test_all_of_a_context_file_is_always_on(name):
    text = f"{BODY}\n\nSee [this](docs/here.md) and [that](docs/gone.md)."
    files = {
        name: "\ufeff" + text.replace("\n", "\r\n"),
        "docs/here.md": "",
        "install.sh": "touch x",
    }
    write(Path(), files)
    static = probe(name)
    (cost,) = static["skills"]
    assert cost["tokens"] == {"catalog": count_tokens(text), "activation": 0, "resources": 0}
    assert [(x["rule"], x["file"], x["line"]) for x in static["findings"]] == [
        ("link-broken", name, 5)
    ]


def test_imports_are_counted_once_and_a_change_in_one_is_seen():
    rules = {"AGENTS.md": "Be brief. @CLAUDE.md", "docs/a.md": "Not this one."}
    write(Path(), {"CLAUDE.md": "@AGENTS.md\n`@docs/a.md`, me@docs/a.md, @../out.md", **rules})
    commit()
    write(Path(), {"AGENTS.md": f"Be brief. @CLAUDE.md\n\n{FILLER}"})
    static = probe("CLAUDE.md", "--against", "HEAD")
    whole = "AGENTS.md\n`@docs/a.md`, me@docs/a.md, @../out.md\n\nBe brief. CLAUDE.md"
    assert static["skills"][0]["tokens"]["catalog"] == count_tokens(f"{whole}\n\n{FILLER}")
    assert static["change"]["tokens"]["catalog"] >= count_tokens(FILLER)
    assert "give AGENTS.md" in refusal("probe", ".")


@pytest.mark.slow
def test_the_twin_replaces_all_of_it_and_no_arm_or_grader_gets_the_fixtures_copy():
    text = f"---\nname: heliotrope\ndescription: heliotrope\n---\n{BODY}"
    write(
        Path(),
        {"AGENTS.md": text, "shop/AGENTS.md": text, "shop/a/CLAUDE.md": RULE, "shop/a/b": ""},
    )
    write_tasks(fixture="shop", tools="read_file")

    def script(call):
        paths = ["AGENTS.md", "a/CLAUDE.md"][len(call.tool_results) :]
        return tool("read_file", path=paths[0]) if paths else reader(call)

    with StandIn(script) as server:
        result = run(server, skill="AGENTS.md")
        assert "always on" in refusal(
            "run", "--skill=AGENTS.md", "--taskset=tasks.yaml", *server.flags(), "--activation=auto"
        )
    assert [arm.mean_pct for arm in result.arms.values()] == [0, 0, 100]
    assert (result.verdict, result.twin.matched) == ("helps", True)
    systems = {call.system for call in server.calls if call.system}
    assert sorted("heliotrope" in system for system in systems) == [False, False, True]
    with Database(DB, create=False) as db:
        attempts = [get_attempt(db, id) for (id,) in db.rows("SELECT id FROM attempts")]
    assert {(*one.before, *one.after) for one in attempts} == {("a/b", "a/b")}


def test_an_edit_of_a_context_file_is_judged_against_its_revision():
    write(Path(), {"AGENTS.md": BODY})
    write_tasks()
    commit()
    write(Path(), {"AGENTS.md": FILLER})
    with StandIn(reader) as server:
        assert run(server, skill="AGENTS.md", against="HEAD").edit.verdict == "worse"


@pytest.mark.slow
def test_a_context_file_is_ablated_and_trimmed():
    flags = [word.replace("releases", "AGENTS.md") for word in ablation()]
    write(Path(), {"AGENTS.md": body_of(SECTIONS)})
    with StandIn(section_reader) as server:
        found = ablate(server, *flags, "--trim", "short")
    assert findings(found) == {"Tags": "needed", "Branches": "needed", "Secrets": "harmful"}
    assert {one["file"] for one in found["sections"]} == {"AGENTS.md"}
    assert sorted(path.name for path in Path("short").iterdir()) == [
        "AGENTS.md",
        "AGENTS.reference.md",
    ]
    assert found["trim"]["verdict"] == "better"


def test_an_import_from_a_folder_above_is_followed_within_the_repository():
    write(Path(), {"secret.md": "Outside.", "repo/AGENTS.md": BODY})
    write(Path("repo"), {".claude/CLAUDE.md": "@../AGENTS.md"})
    commit(Path("repo"))
    (cost,) = probe("repo/.claude/CLAUDE.md")["skills"]
    assert cost["tokens"]["catalog"] == count_tokens(f"../AGENTS.md\n\n{BODY}")
    write(Path("repo"), {"AGENTS.md": f"{BODY}\n\nMore words.\n@../secret.md"})
    static = probe("repo/.claude/CLAUDE.md", "--against=HEAD")
    (new,) = static["change"]["new_findings"]
    assert (new["rule"], new["file"], new["line"]) == ("import-not-followed", "../AGENTS.md", 6)
    write_tasks(2)
    with StandIn(reader) as server:
        run(server, skill="repo/.claude/CLAUDE.md", against="HEAD", repeats=1)
    with_rule = {call.system for call in server.calls if RULE in call.system}
    assert {"More words." in system for system in with_rule} == {False, True}
    assert not any("Outside." in call.system for call in server.calls)


def test_a_finding_in_an_imported_file_is_at_its_own_line():
    main = "# Rules\n\n@docs/style.md\n\nAsk @ann, use @types/node, and see @~/mine.md and @gone.md"
    style = "See [this](near.md).\n\nAnd [that](missing.md)."
    write(Path(), {"CLAUDE.md": main, "docs/style.md": style, "docs/near.md": ""})
    assert [(x["rule"], x["file"], x["line"]) for x in probe("CLAUDE.md")["findings"]] == [
        ("import-not-followed", "CLAUDE.md", 5),
        ("import-not-followed", "CLAUDE.md", 5),
        ("link-broken", "docs/style.md", 3),
    ]


def test_an_excluded_import_stays_out_when_another_leads_to_the_folder_above():
    files = {".claude/CLAUDE.md": "@notes/own.md @../AGENTS.md @conf/gone.json", "AGENTS.md": BODY}
    commit(write(Path(), files | {".claude/notes/own.md": "PRIVATE"}))
    flags = ["--skill=.claude/CLAUDE.md", "--taskset", write_tasks(1), "--exclude=notes/own.md"]
    with StandIn(reader) as server:
        said = cli("run", *flags, "--arms=treatment", "--repeats=1", *server.flags()).err
    assert (RULE in server.calls[0].system, "PRIVATE" in server.calls[0].system) == (True, False)
    assert "conf/gone.json" in said
