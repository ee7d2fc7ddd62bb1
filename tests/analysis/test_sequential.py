import random

from tests.analysis.runs import as_csv
from upliftbench.analysis.audit import audit
from upliftbench.analysis.design import Design
from upliftbench.analysis.early_stopping import Monitor, plan_order
from upliftbench.analysis.sources import load_source
from upliftbench.analysis.summary import summarize
from upliftbench.render import render
from upliftbench.spec.card import Card
from upliftbench.spec.records import TrialResult

ORDER = plan_order("e1", [f"t{index}" for index in range(30)], 5)


def run_of(blocks, **scores):
    results = [
        TrialResult(task, arm, repeat, score(index) if callable(score) else score)
        for index, (task, repeat) in enumerate(ORDER[:blocks])
        for arm, score in scores.items()
    ]
    run = summarize(results, Design(stop_early_order=ORDER))
    return run.model_copy(update={"experiment": "e1"}), results


def fed(differences):
    monitor = Monitor(ORDER)
    for block, difference in zip(ORDER, differences, strict=False):
        monitor.feed(*block, difference)
    return monitor


def test_blocks_wait_for_those_planned_before_them():
    monitor = Monitor(ORDER)
    for block in random.Random(0).sample(ORDER[1:], 149):
        monitor.feed(*block, 1.0)
    assert not monitor.decided
    monitor.feed(*ORDER[0], 1.0)
    assert monitor.decided and monitor.read == fed([1.0] * 150).read


def test_it_stops_on_helps_hurts_and_no_effect():
    assert [fed([d] * 150).verdict for d in (1, -1, 0)] == ["helps", "hurts", "no-effect"]


def test_lost_blocks_cannot_make_a_gain():
    assert not fed([1.0, None] * 75).decided


def test_a_stopped_card_makes_no_fixed_sample_claim():
    run, _ = run_of(12, baseline=0.0, placebo=0.0, treatment=1.0, old=0.0)
    assert run.flags == ("stopped-early",)
    assert (run.verdict, run.leading_verdict) == ("inconclusive", "helps")
    assert run.ci95 is run.ci95_percentile is run.raw_gain_ci95 is run.variants["old"].ci95 is None
    assert 0 < run.ci95_these_tasks[0] < 20
    text = render(Card(package={"name": "s"}, tier1=run))
    assert f"{run.sequence.blocks} of 150 blocks" in text and "Tasks like these" not in text
    assert "on exactly these 30 tasks" in text


def test_a_stopped_card_follows_from_its_trial_csv(tmp_path):
    run, results = run_of(12, placebo=0.0, treatment=1.0)
    assert audit(run, results) == []
    (tmp_path / "r.json").write_text(Card(package={"name": "s"}, tier1=run).model_dump_json())
    again = load_source(as_csv(tmp_path / "r.csv", results)).card.tier1
    assert (again.ci95, again.ci95_these_tasks) == (None, run.ci95_these_tasks)


def test_beating_only_the_twin_is_not_helping():
    run, _ = run_of(12, baseline=1.0, placebo=0.0, treatment=1.0)
    assert run.leading_verdict == "placebo-harm"


def test_an_interrupted_run_is_partial_and_not_stopped():
    run, _ = run_of(5, placebo=0.0, treatment=1.0)
    assert (run.flags, run.leading_verdict) == (("partial",), "inconclusive")


def test_a_run_that_never_stops_gets_no_second_test():
    run, results = run_of(
        150, placebo=lambda i: float(i % 5 < 2), treatment=lambda i: float(i % 7 > 2)
    )
    assert summarize(results).verdict_these_tasks == "helps"
    assert (run.flags, run.leading_verdict) == ((), "inconclusive")
    assert run.ci95 == summarize(results).ci95 and run.to_decide.repeats > 5
