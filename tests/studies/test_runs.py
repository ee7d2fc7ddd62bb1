import json
import os
import re
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke
from tests.support.files import write
from tests.support.needs import program
from tests.support.runs import DB, figures, query, reader, run, setup, write_tasks
from tests.support.stand_in import StandIn, tool
from upliftbench import load_card


def listed(*flags):
    return json.loads(invoke("runs", "list", *flags, "--format", "json"))["trials"]


@pytest.fixture
def ran():
    setup(2)
    with StandIn(lambda call: reader(call) + "\x1b[2J") as server:
        return run(server)


def test_trials_are_listed_shown_noted_and_exported(ran):
    assert (len(listed()), listed("--arm", "treatment", "--failed")) == (18, [])
    trial = listed("--task", "t1", "--arm", "placebo")[0]["id"]
    assert trial in invoke("runs", "list")
    invoke("runs", "note", "Looks right.", "--trial", trial[:8])
    shown = invoke("runs", "show", trial[:8])
    assert all(text in shown for text in ("release 1?", "I cannot say.", "lacks", "Looks right."))
    assert "\x1b" not in shown
    assert shown.splitlines()[2] == "[answer]"
    assert "# " not in shown
    assert "# " in invoke("runs", "show", trial, "--system")
    assert json.loads(invoke("runs", "show", trial, "--format", "json"))["arm"] == "placebo"
    invoke("runs", "export", "--out", "trials.csv")
    assert figures(load_card("trials.csv").tier1) == figures(ran)
    assert "is a database" in cli("runs", "export", "--out", DB, code=2).err


def test_regrading_calls_no_agent_and_keeps_earlier_grades(ran):
    write_tasks(2, grader={"kind": "exact", "contains": "cannot"})
    card = json.loads(invoke("runs", "regrade", "--taskset", "tasks.yaml", "--format", "json"))
    assert (card["tier1"]["uplift_pp"], load_card(DB).tier1.uplift_pp) == (-100, -100)
    trial = listed("--arm", "treatment")[0]["id"]
    grades = json.loads(invoke("runs", "show", trial, "--format", "json"))["grades"]
    assert [given["grade"]["score"] for given in grades] == [1, 0]
    write_tasks(2, prompt="Another question?")
    assert "only graders' changes" in cli("runs", "regrade", "--taskset", "tasks.yaml", code=2).err


@pytest.mark.system
def test_a_workspace_and_a_skill_come_back_byte_for_byte():
    program("bwrap")
    write(Path("start"), {"kept.txt": b"a\r\nb", "gone.txt": "x"})
    setup(1, fixture="start", artifacts=["*.bin"])
    work = "rm gone.txt; head -c 999 /dev/urandom > r.bin; mkdir e; ln -s r.bin l; chmod +x r.bin"
    listing = "find . -mindepth 1 -printf '%p %y %l\\n' | LC_ALL=C sort; sha256sum r.bin kept.txt"

    def model(call):
        return call.last if call.tool_results else tool("bash", command=f"{work}; {listing}")

    with StandIn(model) as server:
        run(server, "anthropic", repeats=1, arms=["treatment"])
    trial = listed()[0]["id"]
    invoke("runs", "materialize", trial, "--out", "again")
    trail = json.loads(invoke("runs", "show", trial, "--format", "json"))
    assert os.popen(f"cd again; {listing}").read() == trail["transcript"]["messages"][-1]["text"]
    assert os.access("again/r.bin", os.X_OK)
    assert trail["artifacts"] == {"r.bin": 999} and "deleted file" in trail["patch"]
    invoke("runs", "materialize", "--arm", "treatment", "--out", "skill")
    assert Path("skill/SKILL.md").read_bytes() == Path("releases/SKILL.md").read_bytes()
    assert "already exists" in cli("runs", "materialize", trial, "--out", "again", code=2).err


def test_an_analysis_cites_trials_and_can_be_followed_or_forked(ran):
    assert sum(trial["id"] in invoke("runs", "analyze") for trial in listed()) == 6

    def analyst(call):
        real = re.search(r"Trial (\w{16})", call.system)[1]
        return f"See {real if call.number == 1 else 'f' * 16}."

    with StandIn(analyst) as server:
        flags = ["runs", "analyze", *server.flags()]
        assert "Caution" not in invoke(*flags)
        [(first,)] = query("SELECT id FROM notes WHERE kind = 'analysis'")
        assert "has no trial ffff" in invoke(*flags, "--follow", first, "--question", "Why?")
        invoke(*flags, "--follow", first, "--question", "How?")
    # A long prompt may be sent again behind some digits, to see whether the server cuts it.
    asked = [call for call in server.calls if not call.system[0].isdigit()]
    assert [[text for _, text in call.messages[2:]] for call in asked] == [[], ["Why?"], ["How?"]]
    assert load_card(DB).tier1 == ran
