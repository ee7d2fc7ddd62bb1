import json
import re
from pathlib import Path

import pytest

from tests.support.cli import cli, refusal
from tests.support.files import write_skill
from tests.support.judges import answer_in, verdicts
from tests.support.needs import ROOT
from tests.support.stand_in import Say, StandIn
from upliftbench import run
from upliftbench.models.names import parse_model
from upliftbench.spec.errors import InputError
from upliftbench.tasks import read_taskset
from upliftbench.tasks.agreement import find_agreement
from upliftbench.tasks.lock import write_lock

FILE, RECORD = Path("taskset.yaml"), Path("taskset.judges")
TASKSET = """
name: notes
tasks:
  - id: note
    prompt: Write a note.
    grader:
      - {kind: rubric, checklist: is good}
      - {kind: exact, contains: good, weight: 9}
    examples: {solution: good, alternative: also good, wrong: [bad, ""]}
"""
fair = verdicts(lambda _, call: "yes" if "good" in answer_in(call) else "no")


@pytest.fixture(autouse=True)
def _taskset(_in_a_scratch_folder):
    FILE.write_text(TASKSET)


def labels(both, label_only, judge_only, neither):
    rows = [("good", "pass")] * both + [("bad", "pass")] * label_only
    rows += [("good", "fail")] * judge_only + [("bad", "fail")] * neither
    lines = (f"note,{answer} {n},{label}\n" for n, (answer, label) in enumerate(rows))
    Path("labels.csv").write_text("task,answer,label\n" + "".join(lines))
    return "--labels", "labels.csv"


def command(server, *flags):
    return ["taskset", "judge", ".", "--judge", "judge", "--judge-base-url", server.url(), *flags]


def measure(server, *flags):
    arguments = command(server, "--format", "json", *flags)
    return json.loads(cli(*arguments).out)


def found(*judges):
    specs = [parse_model(name, "http://localhost:1/v1") for name in judges]
    return find_agreement(FILE, read_taskset(FILE), specs).summary


def test_kappa_is_printed_and_recorded_outside_the_lock():
    write_lock(read_taskset(FILE), FILE)
    with StandIn(fair) as server:
        printed = cli(*command(server, *labels(20, 5, 10, 15))).out
    assert "judge: Cohen's κ = 0.40 on 50 answers.\nGrade C" in printed
    assert "labelled pass           20            5" in printed
    assert "note, line 22: labelled pass, scored 0.00" in printed
    assert (found("judge").kappa, found("judge").samples) == (0.4, 50)
    assert read_taskset(FILE).locked


def test_examples_are_the_default_labels_and_a_second_run_is_free():
    with StandIn(fair) as server:
        result = measure(server)
        assert measure(server) == result
    assert (result["kappa"], result["samples"], result["calibrated"]) == (1, 3, False)
    assert len(server.calls) == 6


def test_mechanical_checks_lend_the_judge_no_agreement():
    with StandIn(verdicts(lambda *_: "yes")) as server:
        assert measure(server)["kappa"] == 0


def test_a_record_holds_only_for_its_judges_and_its_graders():
    with StandIn(fair) as server:
        measure(server)
        assert found("other") is None and found("judge", "other") is None
        measure(server, "--judge", "other")
    assert found("other", "judge").models == ("judge", "other")
    FILE.write_text(TASKSET.replace("contains: good", "contains: fine"))
    assert found("judge").samples == 3
    for edit in [("is good", "is fine"), ("a note", "a poem")]:
        FILE.write_text(TASKSET.replace(*edit))
        assert found("judge") is None


def test_the_cap_stops_the_judge_and_nothing_is_paid_for_twice():
    flags = (*labels(4, 0, 0, 4), "--price", "1000,0", "--concurrency", "1", "--max-cost")
    with StandIn(fair) as server:
        assert "cap is spent" in cli(*command(server, *flags, "2.8"), code=3).err
        paid = len(server.calls)
        assert 2 <= paid < 16 and found("judge") is None
        assert measure(server, *flags, "100")["kappa"] == 1
    assert len(server.calls) == 16 + paid % 2


@pytest.mark.parametrize("unreadable", [1, 2])
def test_a_few_faults_are_left_out_and_many_give_no_kappa(unreadable):
    def script(call):
        return "Hm." if int(answer_in(call).split()[1]) < unreadable else fair(call)

    with StandIn(script) as server:
        if unreadable == 1:
            result = measure(server, *labels(5, 0, 0, 5))
            assert (result["kappa"], result["samples"], len(result["faults"])) == (1, 9, 1)
        else:
            done = cli(*command(server, *labels(5, 0, 0, 5)), code=3)
            assert "2 of 10 answers got no verdict" in done.err
            assert found("judge") is None


def test_labels_read_the_same_as_a_spreadsheet_saves_them():
    text = (
        '\ufeffMy labels\r\nLabel;Task;Answer\r\nTRUE;Note;"good;\r\nyes"\r\n;;\r\n0,5;note;bad\r\n'
    )
    Path("labels.csv").write_bytes(text.encode())
    with StandIn(fair) as server:
        result = measure(server, "--labels", "labels.csv")
    assert [(a["label"], a["score"]) for a in result["answers"]] == [("pass", 1), ("fail", 0)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("nope,a,pass", 'labels.csv:2: task is "nope"'),
        ("note,a,4", 'labels.csv:2: label is "4"'),
        ("note,a,", "labels.csv:2: label is empty"),
        ("note,,pass", "labels.csv:2: answer is empty"),
        ("note,a,pass\nnote,a,fail", 'line 3" is the same answer as "note, line 2'),
        ("note,a,pass\nnote,b,pass", "needs answers that pass and answers that fail"),
    ],
)
def test_bad_labels_are_refused_before_any_call(rows, message):
    Path("labels.csv").write_text(f"task,answer,label\n{rows}\n")
    with StandIn(fair) as server:
        assert message in refusal(*command(server, "--labels", "labels.csv"))
    assert not server.calls and not RECORD.exists()


def test_a_damaged_record_is_named():
    RECORD.write_text("{")
    with pytest.raises(InputError, match=r"taskset\.judges: not a record"):
        found("judge")


def test_a_run_is_judged_blind_and_its_card_carries_the_kappa(tmp_path):
    skill = write_skill(tmp_path / "notes", "Always say SECRET-RULE in a note.")

    def script(call):
        if call.body["model"] == "judge":
            return fair(call)
        return "good" if "SECRET-RULE" in call.system else "bad"

    with StandIn(script) as server:
        measure(server, *labels(20, 5, 10, 15))
        server.calls.clear()
        flags = ("--judge", "judge", "--repeats", "1", "--format", "json", "--yes")
        done = cli("run", "--skill", skill, "--taskset", ".", *server.flags(), *flags)
    tier1 = json.loads(done.out)["tier1"]
    assert (tier1["grade"], tier1["judge"]["kappa"], tier1["uplift_pp"]) == ("C", 0.4, 100)
    assert tier1["arms"]["treatment"]["outcomes"]["judge_score"] == 1
    seen = [str(call.body) for call in server.calls if call.body["model"] == "judge"]
    assert len(seen) == 6 and len(set(seen)) == 2
    assert not re.search("SECRET-RULE|treatment|placebo|baseline", "".join(seen))


def serving(name, script):
    return StandIn(lambda call: Say(script(call), model=name))


def test_one_servers_scores_do_not_stand_for_anothers():
    with serving("big", fair) as first, serving("big", fair) as moved:
        assert (measure(first)["kappa"], measure(moved)["kappa"]) == (1, 1)
        assert (measure(moved)["kappa"], len(moved.calls)) == (1, 1)
        with serving("small", verdicts(lambda *_: "yes")) as other:
            assert measure(other)["kappa"] == 0


@pytest.mark.parametrize(("name", "kappa"), [("big", 1), ("small", None)])
def test_a_card_has_the_kappa_of_the_model_that_graded_it(tmp_path, name, kappa):
    def script(call):
        return fair(call) if call.body["model"] == "judge" else "good"

    skill = write_skill(tmp_path / "notes", "Always say SECRET-RULE in a note.")
    with serving("big", script) as first, serving(name, script) as second:
        measure(first)
        card = run(skill=skill, taskset=".", judge=["judge"], repeats=1, **second.options())
    assert card.tier1.judge.kappa == kappa


def test_the_published_measurement_holds_for_todays_grader():
    file = ROOT / "results/judge/taskset.yaml"
    agreement = find_agreement(file, read_taskset(file), [parse_model("local:3B")]).summary
    line = f"κ = {agreement.kappa:.2f} on {agreement.samples} answers"
    assert line in (file.parent / "output.txt").read_text(encoding="utf-8")
