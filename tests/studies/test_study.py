import csv
import shutil
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke
from tests.support.files import write, write_skill
from tests.support.runs import BODY, query, reader, setup, write_tasks
from tests.support.stand_in import Say, StandIn, tool
from upliftbench.studies.data import data_csv, read_records

pytestmark = pytest.mark.slow

FOLDER = Path("skill-analysis/releases")
HEADER = (
    "skill_rev,model,model_id,scenario,arm,rep,score,used_skill,needed_human_help,capped,method,"
    "turns,input_tokens,output_tokens,tag"
)


def agent(call):
    """The small model loads a skill only when told to."""
    keen = call.body["model"] == "big" or "Use the releases skill" in call.system
    if keen and "releases:" in call.system and not call.tool_results:
        return tool("load_skill", name="releases")
    return reader(call)


def study(server, *flags, new=True, code=0):
    """Its stdout, or its stderr if it is to fail."""
    tiers = ["--model", "small=anthropic:tiny", "--model", "large=anthropic:big"]
    first = ["--taskset", "tasks.yaml", *tiers] if new else []
    url = server.url("anthropic")
    done = cli("study", "releases", "--base-url", url, *first, *flags, code=code)
    return done.err if code else done.out


def rows():
    return list(csv.DictReader((FOLDER / "data.csv").read_text().splitlines()))


def test_two_tiers_and_two_cohorts():
    setup(2, grader={"kind": "exact", "contains": "heliotrope", "method": "=by the book"})
    with StandIn(agent) as server:
        assert "Cost:" in study(server, "--dry-run") and not server.calls
        lines = study(server).splitlines()
        first = rows()
        write_skill(Path("releases"), "The codeword has been forgotten by all.")
        Path("tasks.yaml").unlink()
        study(server, new=False)
    assert (FOLDER / "data.csv").read_text().splitlines()[0] == HEADER
    assert len(first) == 2 * 5 * (10 + 3) and rows()[: len(first)] == first
    assert len({row["skill_rev"] for row in rows()}) == 2
    assert {(r["model"], r["arm"], r["method"]) for r in first if r["score"] == "1.0"} == {
        (tier, arm, "'=by the book")
        for tier, arm in (("small", "directed"), ("large", "directed"), ("large", "undirected"))
    }
    assert "discovered: Not activated" in lines[0] and "told: Helps" in lines[1]
    report = (FOLDER / "README.md").read_text()
    assert report.index("Bottom line") < report.index("100.0% → 0.0%") < report.index("Scenarios")
    assert "worse" in report and "$" not in report
    evidence = (FOLDER / "evidence.md").read_text()
    assert "I cannot say." in evidence and any(row["tag"] in evidence for row in rows())


def test_cohorts_that_cannot_be_compared_give_the_true_reason():
    setup(1)
    with StandIn(agent) as server:
        study(server, "--repeats", "1")
        write_skill(Path("releases"), f"{BODY} Be brief.")
        study(server, new=False)
        # With so many repeats, a skill that was never loaded would look safe.
        many = [row | {"rep": rep} for row in rows() for rep in range(1, 101)]
        (FOLDER / "data.csv").write_text(data_csv(many))
        study(server, new=False)
    report = (FOLDER / "README.md").read_text()
    assert "not comparable. The old run never loaded the skill." in report
    assert "lost trials" not in report


def test_a_changed_harness_is_refused_and_a_whole_cohort_is_not_paid_for_again():
    write(Path(), {"start/a.txt": "a", "checks/a.sh": "true"})
    checks = [
        {"kind": "exact", "contains": "x"},
        {"kind": "tests", "command": "true", "files": "checks/a.sh"},
    ]
    setup(1, fixture="start", tools=["read_file"], grader=checks)
    with StandIn(agent) as server:
        study(server, "--repeats", "1", "--no-sandbox")
        shutil.rmtree(".uplift")
        calls, data = len(server.calls), rows()
        study(server, "--lead", "efficiency", "--no-sandbox", new=False)
        assert "A trial takes" in (FOLDER / "README.md").read_text()
        for flags, words in (
            (["--repeats", "large=2"], "anthropic:big with 1 repeat,"),
            (["--temperature", "1"], "--temperature was not given"),
            (["--model", "small=anthropic:other"], "the small model is anthropic:tiny"),
            (["--taskset", write_tasks(2, "other.yaml")], "tasks or graders differ"),
        ):
            assert words in study(server, *flags, "--no-sandbox", new=False, code=2)
        write(FOLDER, {"harness/checks/a.sh": "false"})
        assert "tasks or graders differ" in study(server, "--no-sandbox", new=False, code=2)
    assert (len(server.calls), rows()) == (calls, data)


def test_the_lead_can_be_recall_or_autonomy():
    seeded = {"kind": "exact", "seeded": ["heliotrope", "noon"], "decoys": ["cannot"]}
    setup(
        1,
        grader=seeded,
        lifeline={"reply": "Go on.", "done": {"kind": "exact", "contains": "helio"}},
    )
    with StandIn(agent) as server:
        recall = study(server, "--repeats", "2", "--lead", "recall").splitlines()[-1]
        autonomy = study(server, "--lead", "autonomy", new=False).splitlines()[-1]
    assert "50.0% with the skill and 0.0%" in recall
    assert "0.00 false positives with the skill, and 1.00 with its placebo" in recall
    assert "100.0% with the skill and 0.0%" in autonomy


def test_a_capped_study_writes_no_half_cohort_and_resumes():
    setup(2)
    flags = ["--model", "mid=anthropic:big", "--taskset", "tasks.yaml", "--price", "1000,1000"]
    flags += ["--max-output-tokens", "10"]
    with StandIn(agent) as server:
        study(server, *flags, "--max-cost", "6", new=False, code=3)
        assert not (FOLDER / "data.csv").exists()
        study(server, *flags, "--max-cost", "99", new=False)
    assert (len(rows()), query("SELECT count(*) FROM attempts")) == (30, [(30,)])


def test_a_tier_that_takes_no_tools_is_forced_and_named_so():
    write_skill(Path("releases"), BODY)
    flags = ["--taskset", write_tasks(1), "--model", "small=x"]
    with StandIn(lambda call: Say(reader(call), input_tokens=len(call.prompt))) as server:
        said = invoke("study", "releases", *flags, "--base-url", server.url())
    assert {row["arm"] for row in rows()} == {"noskill", "forced", "placebo-forced"}
    assert "forced: Helps" in said


def test_an_edit_that_is_undone_reports_its_own_cohort():
    setup(1)
    with StandIn(agent) as server:
        first = study(server, "--repeats", "1")
        write_skill(Path("releases"), "The codeword has been forgotten by all.")
        assert study(server, new=False) != first
        write_skill(Path("releases"), BODY)
        assert study(server, new=False) == first
    assert f"Revision {rows()[0]['skill_rev']}" in (FOLDER / "README.md").read_text()


@pytest.mark.parametrize("figure", ["-3", "-3.50", "-1e-05"])
def test_a_negative_figure_stays_a_number_when_the_data_is_written_again(figure):
    write(Path(), {"data.csv": f"scenario,arm,rep,delta,note\na,noskill,1,{figure},-1+2\n"})
    (row,) = csv.DictReader(data_csv(read_records(Path("data.csv"))).splitlines())
    assert (float(row["delta"]), row["note"]) == (float(figure), "'-1+2")


def test_a_study_keeps_the_key_file_that_its_tasks_were_frozen_with():
    write(Path("start"), {"test.key": "a task's own"})
    setup(1, fixture="start", exclude="!test.key", tools="read_file")
    with StandIn(agent) as server:
        study(server, "--repeats", "1")
        write_skill(Path("releases"), f"{BODY} Be brief.")
        study(server, new=False)
    assert len({row["skill_rev"] for row in rows()}) == 2
