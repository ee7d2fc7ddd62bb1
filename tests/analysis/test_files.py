import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.analysis.runs import FIVE, as_csv, trials
from tests.support.cli import cli
from tests.support.files import write
from tests.support.needs import shared
from upliftbench import load_card
from upliftbench.analysis.sources import Selection, load_source, load_sources
from upliftbench.files.trial_csv import read_trials
from upliftbench.spec.errors import InputError

TRIALS = "task,arm,repeat,score\na,placebo,1,0.25\na,treatment,1,1\n"
STUDY = """\
skill_rev,model,model_id,scenario,arm,rep,score,lines,used_skill,capped
r1,small,s-1,a,noskill,1,0,9,false,false
r1,small,s-1,a,undirected,1,0.5,7,true,false
r1,small,s-1,a,directed,1,1,5,true,false
r1,small,,a,directed,2,,,,false
r1,small,s-1,a,placebo-directed,1,0.25,9,true,false
r1,large,l-1,a,noskill,1,1,9,false,false
r1,large,l-1,a,directed,1,1,4,true,true
r2,small,s-1,a,noskill,1,0,9,false,false
r2,small,s-1,a,directed,1,0.75,5,true,false
"""


def file(tmp_path, text, name="data.csv"):
    return write(tmp_path, {name: text}) / name


def means(card):
    return {name: arm.mean_pct for name, arm in card.tier1.arms.items()}


def test_every_field_of_a_trial_survives_the_csv(tmp_path):
    extras = {"needed_human_help": True, "outcomes": {"Lines, net": -1.5}, "faults": ("a", "b")}
    results = [replace(t, task=f"={t.task}", **extras) for t in trials(1, **FIVE, old=[1] * 5)]
    again = read_trials(as_csv(tmp_path / "t.csv", results))
    assert len(again) == len(results) and all(trial in again for trial in results)


def test_a_trial_csv_as_a_spreadsheet_saves_it(tmp_path):
    saved = "\ufeffMy run;;;\r\n\r\nTask;ARM;Repeat;Score\r\n"
    saved += "a;Placebo;1;0,25\r\n;;;\r\na;treatment;1;TRUE"
    assert read_trials(file(tmp_path, saved)) == read_trials(file(tmp_path, TRIALS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRIALS + "a,treatment,1,0\n", ":4: duplicate of line 3"),
        (TRIALS + "a,treatmnt,2,0\n", ':4: arm is "treatmnt"'),
        (TRIALS + "a,treatment,2,85\n", ':4: score is "85"'),
        (STUDY + "r2,small,s-1,a,directed,1,0,5,true,false\n", ":11: duplicate of line 10"),
        (STUDY + "r2,small,s-1,a,guided,1,0,5,true,false\n", ':11: arm is "guided"'),
        (STUDY + "r2,small,s-1,A,directed,2,0,5,true,false\n", ":11: .* spell it one way"),
        (STUDY.replace("score", "won"), '--outcome: "won", "lines"'),
        (STUDY.replace(",rep,", ",run,"), ":1: no column rep"),
        (STUDY, "4 sets of results, which are never averaged"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_source(file(tmp_path, text))


def test_a_studys_models_cohorts_and_activations_stay_apart(tmp_path):
    cards = [source.card for source in load_sources(file(tmp_path, STUDY))]
    assert {(c.package.commit, c.tier1.model, c.tier1.activation): means(c) for c in cards} == {
        ("r1", "s-1", "auto"): {"baseline": 0, "treatment": 50},
        ("r1", "s-1", "told"): {"baseline": 0, "placebo": 25, "treatment": 100},
        ("r1", "l-1", "told"): {"baseline": 100, "treatment": 0},
        ("r2", "s-1", "told"): {"baseline": 0, "treatment": 75},
    }
    treated = cards[1].tier1.arms["treatment"]
    assert (treated.errors, treated.outcomes) == (1, {"lines": 5})


def test_an_older_study_has_no_revision_and_its_own_outcome(tmp_path):
    text = "model,scenario,arm,rep,solved\nsmall,a,noskill,0,FALSE\nsmall,a,directed,0,TRUE\n"
    card = load_source(file(tmp_path, text), selection=Selection(model="small")).card
    assert (card.tier1.raw_gain_pp, card.tier1.verdict) == (100, "no-placebo")


def test_card_prints_a_table_whatever_model_the_defaults_would_run(tmp_path):
    write(tmp_path, {"data.csv": STUDY, "upliftbench.yaml": "model: local\nactivation: forced\n"})
    table = json.loads(cli("card", "data.csv", "--cohort", "r1", "--format", "json").out)
    assert [(row["label"], row["measure"], row["difference_pp"]) for row in table["rows"]] == [
        ("s-1 · auto", "raw-gain", 50),
        ("s-1 · told", "uplift", 75),
        ("l-1 · told", "raw-gain", -100),
    ]


def test_a_folder_of_gradings_takes_tasks_and_arms_from_its_paths(tmp_path):
    runs = {"with_skill/run-1": [1, 1], "with_skill/run-2": [1, 0], "without_skill": [0, 0]}
    for folder, checks in runs.items():
        grading = {"expectations": [{"text": "x", "passed": bool(check)} for check in checks]}
        file(tmp_path, json.dumps(grading), f"iteration-1/eval-0/{folder}/grading.json")
    assert means(load_source(tmp_path / "iteration-1").card) == {"baseline": 0, "treatment": 75}


def test_ratings_from_one_to_five_give_a_card_for_each_model():
    def run(model, *ratings):
        rows = [{"task": f"t{n}", "bare": 3, "skilled": one} for n, one in enumerate(ratings)]
        return {"model": model, "tasks": rows}

    text = json.dumps({"runs": [run("small", 5, 4), run("large", 1, 3)]})
    runs = [source.card.tier1 for source in load_sources(file(Path(), text, "results.json"))]
    assert [(run.model, run.raw_gain_pp) for run in runs] == [("small", 37.5), ("large", -25)]


def test_a_benchmarks_placeholders_and_zero_seconds_are_not_facts():
    runs = [
        {"eval_id": 0, "configuration": arm, "result": {"pass_rate": rate, "time_seconds": 0}}
        for arm, rate in (("with_skill", 1), ("without_skill", 0.4))
    ]
    text = json.dumps({"metadata": {"executor_model": "<model-name>"}, "runs": runs})
    run = load_card(file(Path(), text, "benchmark.json")).tier1
    assert (run.raw_gain_pp, run.model, run.arms["treatment"].seconds) == (60, None, None)


def test_a_lone_grading_has_no_known_arm():
    text = json.dumps({"expectations": [{"passed": True}, {"passed": False}]})
    assert means(load_card(file(Path(), text, "grading.json"))) == {"unknown": 50}


def test_the_sample_ratings_give_their_means_and_a_loss_for_each_model():
    sources = load_sources(shared("samples/formats/pm-skillbench-results/results.json"))
    runs = [source.card.tier1 for source in sources]
    ratings = [[x for arm in run.arms.values() for x in arm.outcomes.values()] for run in runs]
    assert ratings == [[4.7708, 4.5], [4.9483, 4.6042]]
    assert [run.raw_gain_pp for run in runs] == [-6.77, -8.6]


def test_the_skill_creator_samples_give_their_means():
    card = load_source(shared("samples/formats/skill-creator-benchmark/benchmark.json")).card
    assert means(card) == {"baseline": 70.63, "treatment": 95.23}
    run = card.tier1
    assert (run.model, run.repeats, run.uplift_pp, run.arms["treatment"].seconds) == (
        None,
        1,
        None,
        None,
    )
    assert run.raw_gain_ci95[0] < 0 < run.raw_gain_pp
    lone = load_source(shared("samples/formats/skill-creator-grading/grading.json")).card
    assert means(lone) == {"unknown": 28.57}


@pytest.mark.parametrize("twin", ["caf\u00e9\u00a0menu", "cafe\u0301 menu", "caf\u00e9 me\u200bnu"])
def test_task_names_that_look_alike_are_one_task(twin):
    rows = [f"café menu,{arm},1,1" for arm in ("placebo", "treatment")]
    rows += [f"{twin},{arm},2,1" for arm in ("placebo", "treatment")]
    Path("t.csv").write_text("\n".join(["task,arm,repeat,score", *rows]), "utf-8")
    assert [task.id for task in load_card("t.csv").tier1.tasks] == ["café menu"]


@pytest.mark.parametrize("stray", ["eval-2/grading.json", "eval-2/outputs/grading.json"])
def test_a_grading_that_lies_in_the_wrong_folder_is_named(stray):
    graded = '{"expectations": [{"passed": true}]}'
    paths = ["eval-1/with_skill/grading.json", "eval-1/without_skill/grading.json", stray]
    write(Path("iteration"), dict.fromkeys(paths, graded))
    assert stray in " ".join(load_card("iteration").tier1.caveats)


def test_a_grading_may_call_its_checks_assertion_results():
    for arm, passed in (("with_skill", [True, True]), ("without_skill", [True, False])):
        grading = {"assertion_results": [{"text": "x", "passed": one} for one in passed]}
        path = file(Path("iteration"), json.dumps(grading), f"eval-1/{arm}/grading.json")
    assert means(load_card("iteration")) == {"baseline": 50, "treatment": 100}
    assert means(load_card(path)) == {"baseline": 50}


@pytest.mark.parametrize(
    "row",
    [
        lambda task, n: {"eval_id": task, "pass_rate": n / 4, "duration_ms": 2000},
        lambda task, n: {"eval_name": f"t{task}", "passed": n, "total": 4, "duration_seconds": 2},
    ],
)
def test_a_benchmark_may_list_its_evals_under_each_configuration(row):
    passed = {"with_skill": [(1, 4), (1, 2), (2, 4)], "without_skill": [(2, 2), (1, 0)]}
    listed = [{"name": arm, "evals": [row(*x) for x in rows]} for arm, rows in passed.items()]
    text = json.dumps({"skill_name": "tea", "configurations": listed})
    card = load_card(file(Path(), text, "benchmark.json"))
    assert (card.package.name, means(card)) == ("tea", {"baseline": 25, "treatment": 87.5})
    assert card.tier1.arms["treatment"].seconds == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"configurations": [{"name": "with_skill", "pass_rate": 0.5}]}, "holds only means"),
        ({"run_summary": {"with_skill": {}}}, "holds only means"),
        ({"configurations": [{"name": "with_skill", "evals": [{"id": 1}]}]}, "has no score"),
        ({"configurations": [{"name": "Debug"}]}, "also reads .* benchmark.json or grading.json"),
        ([1], "also reads .* a Harbor job"),
    ],
)
def test_other_json_is_told_what_is_read(data, message):
    with pytest.raises(InputError, match=message):
        load_card(file(Path(), json.dumps(data), "other.json"))
