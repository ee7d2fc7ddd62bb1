"""What a stored run stands for, and what may be done to it."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, cli
from tests.support.files import DESCRIPTION, write
from tests.support.judges import verdicts
from tests.support.needs import ROOT, program
from tests.support.runs import BODY, DB, ONE_CALL, RULE, counted, query, reader, run, setup
from tests.support.stand_in import Error, StandIn, tool
from upliftbench import IncompleteRunError, InputError, load_card, probe
from upliftbench.spec.checks import ExactCheck, JudgeCheck
from upliftbench.tasks import read_taskset

pytestmark = pytest.mark.slow

FORMAT_1 = ROOT / "tests/compatibility/format-1"
JUDGED = {"kind": "rubric", "checklist": ["Names the word."]}


@pytest.mark.parametrize("more", ["", "hooks:\n  Stop: []\n"])
def test_a_frozen_plan_of_a_skill_with_no_name_is_the_same_experiment(more):
    flags = setup(2)
    write(Path("releases"), {"SKILL.md": f"---\ndescription: {DESCRIPTION}\n{more}---\n{BODY}"})
    with StandIn(reader) as server:
        dry = json.loads(cli("run", *flags, *server.flags(), "--dry-run", "--format=json").out)
        cli("run", "--plan", dry["plan"])
    assert load_card(DB).tier1.experiment == dry["experiment"]
    assert any('<skill name="releases">' in call.system for call in server.calls)
    assert cli("pool", DB, "--format=json").out == cli("runs", "regrade", "--format=json").out


@pytest.mark.parametrize(
    "script", [lambda call: Error(404, "no such model"), lambda call: Error(500)]
)
def test_a_failed_run_does_not_displace_the_result(script):
    setup(2)
    with StandIn(reader) as server:
        good = run(server)
        shutil.copy(DB, "old.db")
        server.script = script
        with pytest.raises((InputError, IncompleteRunError)):
            run(server, model="mistyped", retries=0)
    assert load_card(DB).tier1 == good
    assert "failed; this is the result before it" in cli("card", DB).err
    assert "its latest run" in cli("compare", "old.db", DB, code=2).err
    assert "the latest run" in cli("card", DB, "--fail-on", "hurts", code=2).err
    cli("card", DB, "--fail-on", "hurts", "--experiment", good.experiment)


def test_a_study_does_not_displace_the_result():
    setup(2)
    with StandIn(reader) as server:
        good = run(server, "anthropic")
        tier = ["--model", "mid=anthropic:stand-in", "--base-url", server.url("anthropic")]
        cli("study", "releases", "--taskset", "tasks.yaml", *tier, "--repeats", 1)
    assert load_card(DB).tier1 == good


def test_compare_gives_no_verdict_on_probes():
    setup(1)
    write(Path(), {"q.json": '{"positive": ["Name it", "Tag it"], "negative": ["Feed it"]}'})

    def loads(call):
        return "Done." if call.tool_results else tool("load_skill", name="releases")

    for db, script in (("a.db", loads), ("b.db", reader)):
        with StandIn(script) as server:
            given = {"only": "trigger-precision", "triggers": "q.json", "db": db}
            probe("releases", **given, **server.options("anthropic"))
    assert "is a probe" in cli("compare", "a.db", "b.db", "--fail-on=not-shown-safe", code=2).err


def test_compare_gives_no_verdict_on_two_runs_at_the_floor():
    setup(30)
    with StandIn(lambda call: "No.") as server:
        run(server, db="a.db", **ONE_CALL)
        run(server, db="b.db", **ONE_CALL)
        said = cli("compare", "a.db", "b.db", "--margin=20", "--fail-on=worse", code=2).err
        assert "failed nearly every task" in said
        server.script = reader
        run(server, db="c.db", **ONE_CALL)
    assert "Better" in cli("compare", "a.db", "c.db").out


@pytest.mark.parametrize(
    "text",
    [
        f"description: {DESCRIPTION}\n\n# Releases\n\n{RULE}\n\n---\n\nMore.",
        f"description: {DESCRIPTION}\n{RULE}\n\n---\n\nMore.",
        f"description: {DESCRIPTION}\n- {RULE}\n---\nMore.",
        f"description: >\n  {DESCRIPTION}\n\nSay heliotrope.\n\n---\nMore.",
        f"description: {DESCRIPTION}\nallowed-tools:\n- Bash\n\n# Rules\n\n- {RULE}\n---\nMore.",
    ],
)
def test_no_run_starts_with_a_twin_that_holds_its_skills_words(text):
    setup(1)
    write(Path("releases"), {"SKILL.md": f"---\nname: releases\n{text}"})
    with StandIn(reader) as server, pytest.raises(InputError, match=r"same words.*heliotrope"):
        run(server)
    assert not server.calls


@pytest.mark.parametrize(
    "description",
    [
        f"{RULE} {DESCRIPTION}",
        f"|\n  {RULE}\n\n  {DESCRIPTION}\n",
        f"{DESCRIPTION}\n{RULE}\nlicense: MIT",
    ],
)
def test_a_twin_may_share_the_description(description):
    flags = setup(1)
    text = f"---\nname: releases\ndescription: {description}\n---\n{BODY}"
    write(Path("releases"), {"SKILL.md": text})
    cli("run", *flags, "--model", "anthropic:x", "--dry-run")


def test_a_leak_is_found_whatever_its_cause(monkeypatch):
    flags = setup(1)
    monkeypatch.setattr("upliftbench.placebo.twin.prose_skeletons", lambda text, own: [[text]])
    assert "same words" in cli("run", *flags, "--model", "anthropic:x", "--dry-run", code=2).err


def test_redo_replaces_whole_blocks_keeps_the_old_and_flags_the_card():
    setup(4)
    with StandIn(lambda call: "No." if "1?" in call.prompt else reader(call)) as server:
        assert run(server).uplift_pp == 75
        shutil.copy(DB, "before.db")
        server.script = lambda call: Error(401)
        cli("runs", "redo", "*", code=2)
        assert load_card(DB).tier1.uplift_pp == 75
        server.script = lambda call: Error(402) if call.number == 55 else reader(call)
        cli("runs", "redo", "t1", "t[2]", "--concurrency=1", code=3)
        result = json.loads(cli("runs", "redo", "t1", "t[2]", "--format=json").out)["tier1"]
    assert len(server.calls) == 36 + 18 + 2
    assert (result["uplift_pp"], "redone" in result["flags"]) == (100, True)
    assert "the tasks t1, t2" in " ".join(result["caveats"])
    assert cli("runs", "list").out.count("replaced") == 18
    for sources in ((DB, "before.db"), ("before.db", DB)):
        pooled = json.loads(cli("pool", *sources, "--format=json").out)["tier1"]
        assert (pooled["uplift_pp"], pooled["repeats"]) == (100, 3)
    assert "no task is called" in cli("runs", "redo", "t9", code=2).err


def test_a_judge_is_paid_again_only_when_its_code_is_mended_or_on_request(monkeypatch):
    setup(1, grader=JUDGED)
    judging = verdicts(lambda *_: "yes")
    with StandIn(lambda c: judging(c) if "Questions:" in c.prompt else reader(c)) as server:

        def calls(*words):
            before = len(server.calls)
            cli("runs", "regrade", *words) if words else run(server, repeats=1)
            return len(server.calls) - before

        assert (calls(), calls("--yes"), calls("--force")) == (9, 0, 6)
        monkeypatch.setattr(JudgeCheck, "revision", JudgeCheck.revision + 1)
        assert (calls(), calls("--yes"), calls("--yes")) == (0, 6, 0)


def test_a_mended_grader_unlocks_nothing_and_grades_stored_answers_again(monkeypatch):
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    assert ExactCheck.revision and read_taskset("tasks").locked
    before = len(counted("runs.db"))
    with StandIn(reader) as server:
        result = run(server, "anthropic", taskset="tasks", db="runs.db", repeats=2)
    # The one call shows that the same model answers at this port.
    assert (len(server.calls), result.taskset_locked) == (1, True)
    assert query("SELECT count(*) FROM grades WHERE revision", "runs.db") == [(before,)]


@pytest.mark.system
def test_a_database_on_a_read_only_mount_gives_its_card(tmp_path):
    shutil.copytree(FORMAT_1, "stored")
    mounted = 'mount --bind -o ro stored stored && exec "$@"'

    def command(*words):
        inside = [program("unshare"), "-rm", "sh", "-c", mounted, "sh", *COMMAND, *words]
        return subprocess.run(inside, capture_output=True, text=True)

    assert "100.0" in command("card", "stored/runs.db").stdout
    refused = command("runs", "note", "A note.", "--db", "stored/runs.db")
    assert (refused.returncode, "readonly" in refused.stderr) == (2, True), refused.stderr


def test_a_flipped_byte_gives_a_card_or_one_line():
    whole = FORMAT_1.with_name("format-3").joinpath("runs.db").read_bytes()
    dice, codes = random.Random(1), set()
    for place in dice.sample([n for n, byte in enumerate(whole) if byte], 120):
        Path("bad.db").write_bytes(
            whole[:place] + bytes([whole[place] ^ 0x04]) + whole[place + 1 :]
        )
        for words in (["card", "bad.db"], ["pool", "bad.db"]):
            done = cli(*words, "--format=json", code=None)
            codes.add(done.code)
            assert done.code != 2 or len(done.err.splitlines()) == 1
    assert {0, 2} <= codes <= {0, 2, 3}
