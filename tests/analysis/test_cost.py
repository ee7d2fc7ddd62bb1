"""The cost ratio and the intervals for graded scores, from a trial CSV and from a run."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import needs
from tests.support.cli import cli, invoke, refusal, unwrapped
from tests.support.files import write
from tests.support.runs import DB, RULE, run, setup
from tests.support.stand_in import Say, StandIn
from upliftbench import load_card
from upliftbench.analysis.audit import audit
from upliftbench.analysis.design import Design
from upliftbench.analysis.summary import summarize
from upliftbench.render.site.ranking import reasons_not_ranked
from upliftbench.spec.records import TrialResult
from upliftbench.stats import paired_interval

HEADER = "task,arm,repeat,score,cost_usd"
RATIOS = (0.4, 0.5, 0.625, 0.5)


def table(name="trials.csv", ratios=RATIOS, more=()):
    """The skill solves half of its trials, and the others all."""
    rows = [
        f"t{n},{arm},{repeat},{score},{cost * 10**n}"
        for n, ratio in enumerate(ratios)
        for repeat in (1, 2)
        for arm, score, cost in (
            ("baseline", 1, 0.25),
            ("placebo", 1, 1),
            ("treatment", (n + repeat) % 2 if n else 1, ratio),
        )
    ]
    return write(Path(), {name: "\n".join([HEADER, *rows, *more])}) / name


def test_the_ratio_is_over_tasks_and_a_solved_task_counts_the_failures():
    run = load_card(table()).tier1
    reach = 3.182446 * math.log(1.25) * (2 / 3) ** 0.5 / 2
    assert run.cost.vs_placebo.ratio == pytest.approx(0.5)
    assert run.cost.vs_placebo.ci95 == pytest.approx(
        (0.5 / math.exp(reach), 0.5 * math.exp(reach)), rel=1e-4
    )
    assert [one.verdict for one in run.cost.ratios.values()] == ["cheaper", "dearer"]
    treated = run.cost.arms["treatment"]
    assert (treated.total, treated.per_solved) == pytest.approx((1135.8, 1135.8 / 8 / 0.625))
    assert dict(run.task_record) == {"won": 0, "tied": 1, "lost": 3}


def test_the_lead_sentence_gives_the_cost_when_the_score_is_inconclusive():
    lead = unwrapped(invoke("card", table()).split("\n\n")[1])
    assert "Inconclusive" in lead
    assert "but it is cheaper than the placebo, at 0.50× [0.37, 0.67] the cost." in lead
    assert "更便宜" in invoke("card", table(), "--lang", "zh-CN").split("\n\n")[1]


@pytest.mark.parametrize(
    ("word", "code"), [("dearer", 0), ("cheaper", 1), ("dearer-than-baseline", 1)]
)
def test_a_gate_reads_the_cost(word, code):
    cli("card", table(), "--fail-on", word, code=code)


def test_a_gate_on_a_cost_that_nobody_measured_is_refused():
    write(Path(), {"t.csv": "task,arm,repeat,score\na,placebo,1,1\na,treatment,1,1"})
    assert "no cost ratio" in refusal("card", "t.csv", "--fail-on", "dearer")


def test_a_gate_that_could_never_close_is_refused_before_any_call():
    assert "with an interval" in refusal("card", table(ratios=[9]), "--fail-on", "dearer")
    with StandIn(str) as server:
        flags = [*setup(), *server.flags(), "--stop-early", "--fail-on", "dearer"]
        assert ("no --stop-early" in refusal("run", *flags), server.calls) == (True, [])


def test_compare_gives_new_over_old():
    old, new = table("old.csv"), table("new.csv", (0.8, 1.1, 1.2, 1))
    done = cli("compare", old, new, "--fail-on", "dearer", "--format", "json", code=1)
    assert json.loads(done.out)["cost"]["ratio"] == pytest.approx(2.03, abs=0.01)
    assert "cheaper" in invoke("compare", new, old, "--fail-on", "dearer")


def test_one_task_has_a_ratio_and_no_verdict():
    ratio = load_card(table(ratios=[0.1])).tier1.cost.vs_placebo
    assert (ratio.ratio, ratio.ci95, ratio.verdict) == (0.1, None, "inconclusive")


def test_an_arm_whose_costs_are_often_missing_gets_no_ratio():
    cost = load_card(table(more=["t0,placebo,3,1,", "t1,placebo,3,1,0"])).tier1.cost
    assert (cost.vs_placebo, cost.vs_baseline.verdict) == (None, "dearer")


def test_costs_are_read_as_a_spreadsheet_saves_them():
    write(
        Path(), {"t.csv": "Task;Arm;Repeat;Score;Cost USD\na;placebo;1;1;$2\na;treatment;1;1;0,5"}
    )
    assert load_card("t.csv").tier1.cost.vs_placebo.ratio == 0.25
    assert ":26: cost_usd" in refusal("card", table(more=["t0,placebo,3,1,-1"]))


def terse(call):
    """The skill halves the answer, and only the placebo's prompt is ever cached."""
    has_skill, number = RULE in call.system, int(call.prompt.split()[-1].strip("?"))
    cached = 90 * (not has_skill and "eleases" in call.system)
    written = (100 + number) * (1 if has_skill else 2)
    return Say("heliotrope", input_tokens=100, output_tokens=written, cached=cached)


@pytest.mark.parametrize(("options", "unit"), [({"price": (1, 5)}, "usd"), ({}, "tokens")])
def test_a_run_counts_tokens_at_list_price_whatever_was_cached(options, unit):
    setup()
    with StandIn(terse) as server:
        result = run(server, "anthropic", **options)
    assert (result.cost.unit, result.cost.vs_placebo.verdict) == (unit, "cheaper")
    assert result.cost.by_task["placebo"]["t0"] == (0.0011 if options else 300)
    invoke("card", DB, "--save")
    invoke("site")
    assert "all is well" in invoke("site", "--check")


def test_the_twins_own_gap_is_no_verdict():
    def sized(call):
        return Say("heliotrope", input_tokens=990 if RULE in call.system else 1000)

    setup()
    with StandIn(sized) as server:
        ratio = run(server).cost.vs_placebo
    assert (ratio.ci95[1] < 1, ratio.verdict) == (True, "inconclusive")


def test_ponytail_costs_about_087_of_its_placebo():
    ratio = load_card(
        needs.ROOT / "results/elsewhere/skill-placebo--ponytail.csv"
    ).tier1.cost.vs_placebo
    assert (ratio.ratio, *ratio.ci95) == pytest.approx((0.87, 0.76, 1.0), abs=0.01)


def scored(pairs, repeats=3):
    return [
        TrialResult(f"t{n}", arm, repeat, score)
        for n, pair in enumerate(pairs)
        for arm, score in zip(("treatment", "placebo"), pair, strict=True)
        for repeat in range(1, repeats + 1)
    ]


def test_graded_scores_get_a_tighter_interval_and_each_card_is_checked_by_its_own_protocol():
    trials = scored([(0.8, 0.5), (0.75, 0.45), (0.7, 0.5)])
    old, new = summarize(trials, Design(protocol="1.0.0")), summarize(trials)
    assert (old.verdict_these_tasks, new.verdict_these_tasks) == ("inconclusive", "helps")
    assert old.ci95[0] < new.ci95[0] < new.ci95[1] < old.ci95[1]
    assert audit(old, trials, "1.0.0") == audit(new, trials) == []
    assert audit(old, trials) and audit(new, trials, "1.0.0")
    assert "old-protocol" in reasons_not_ranked(old, "1.0.0")


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0])] * 2), min_size=1, max_size=8))
def test_pass_or_fail_figures_are_those_of_protocol_1(pairs):
    run = summarize(scored(pairs))
    assert run == summarize(scored(pairs), Design(protocol="1.0.0"))
    low, high = paired_interval([one - other for one, other in pairs])
    assert run.ci95 == pytest.approx((100 * low, 100 * high), abs=0.011)
    assert "old-protocol" not in reasons_not_ranked(run, "1.0.0")


def test_a_card_rules_out_only_what_there_was_room_for():
    write(Path(), {"t.csv": "task,arm,repeat,score\na,placebo,1,0\na,treatment,1,1"})
    assert "rules out" not in invoke("card", "t.csv")
    text = unwrapped(invoke("card", table(ratios=[1] * 2)))
    assert "It rules out a loss over" in text
    assert "a gain over" not in text
