import random
from dataclasses import replace

import pytest

from tests.analysis.runs import FIVE, SEVEN, lose, trials
from tests.support.cli import unwrapped
from upliftbench.analysis.design import Design
from upliftbench.analysis.power import plan_power
from upliftbench.analysis.summary import summarize
from upliftbench.render import render
from upliftbench.render.estimate import power_sentences
from upliftbench.spec.card import Card
from upliftbench.spec.tier1 import JudgeSummary


def printed(run, lang="en"):
    return unwrapped(render(Card(package={"name": "s"}, tier1=run), lang=lang))


def test_known_answer_of_seven_tasks():
    run = summarize(trials(30, **SEVEN))
    assert run.uplift_pp == pytest.approx(35.2, abs=0.05)
    assert run.ci95_percentile == pytest.approx((15, 58.5), abs=1)
    assert run.ci95 == pytest.approx((-4, 59), abs=1.5)
    assert (run.verdict, run.leading_verdict) == ("inconclusive", "helps")


def test_known_answer_of_five_tasks():
    run = summarize(trials(10, **FIVE))
    assert (run.uplift_pp, run.placebo_effect_pp, run.headroom_closed) == (36, -2, 0.529)
    assert run.ci95_percentile == (24, 48)


def test_the_order_of_trials_does_not_matter():
    results = trials(10, **FIVE)
    assert summarize(random.Random(0).sample(results, len(results))) == summarize(results)


@pytest.mark.parametrize(
    ("baseline", "placebo", "treatment", "tasks", "verdict"),
    [
        (0, 0, 1, 30, "helps"),
        (0, 0, 1, 1, "inconclusive"),
        (1, 1, 0, 30, "hurts"),
        (1, 0, 1, 30, "placebo-harm"),
        (0, 1, 1, 30, "inconclusive"),
        (0, 1, 1, 100, "no-effect"),
    ],
)
def test_verdicts(baseline, placebo, treatment, tasks, verdict):
    arms = {"baseline": baseline, "placebo": placebo, "treatment": treatment}
    run = summarize(trials(1, **{arm: [passes] * tasks for arm, passes in arms.items()}))
    assert run.leading_verdict == verdict


def test_without_a_placebo_there_is_raw_gain_and_no_uplift():
    run = summarize(trials(10, baseline=FIVE["baseline"], treatment=FIVE["treatment"]))
    assert (run.verdict, run.uplift_pp, run.ci95, run.raw_gain_pp) == ("no-placebo", None, None, 34)
    assert "not uplift" in printed(run)


def test_lost_trials_are_no_zeros_and_too_many_are_invalid():
    results = trials(3, placebo=[0] * 30, treatment=[3] * 30)
    run = summarize(lose(results, "treatment", 9))
    assert (run.uplift_pp, run.verdict, run.arms["treatment"].errors) == (100, "helps", 9)
    assert summarize(lose(results, "treatment", 10)).verdict == "invalid"


def test_a_verdict_that_lost_trials_could_overturn_is_inconclusive():
    results = trials(3, placebo=[0] * 30, treatment=[0] * 24 + [3] * 6)
    assert summarize(results).verdict == "helps"
    run = summarize(lose(results, "placebo", 9))
    assert run.verdict == "inconclusive" and "lost-could-overturn" in run.flags


def test_an_inconclusive_card_says_what_would_decide_it_and_the_cost():
    placebo, treatment = [1, 2, 1] * 10, [3, 1, 1] * 10
    run = summarize(trials(3, placebo=placebo, treatment=treatment), Design(cost_usd=1.8))
    needed = run.to_decide
    assert (run.verdict, needed.verdict, needed.repeats) == ("inconclusive", "helps", 3)
    # The textbook size: (1.96 + 0.84)² × the tasks' variance / the effect².
    assert needed.n_tasks == pytest.approx(2.8**2 * 0.18 / (1 / 9) ** 2, rel=0.15)
    assert needed.more_trials == (needed.n_tasks - 30) * 6
    assert needed.more_cost_usd == pytest.approx(needed.more_trials / 100)
    assert f"{needed.more_trials} more trials, about ${needed.more_cost_usd:.2f}" in printed(run)


def test_ties_need_the_repeats_that_really_give_no_effect():
    needed = summarize(trials(1, placebo=[1] * 5, treatment=[1] * 5)).to_decide
    assert (needed.verdict, needed.n_tasks, needed.more_cost_usd) == ("no-effect", 5, None)
    full = [needed.repeats] * 5
    again = summarize(trials(needed.repeats, placebo=full, treatment=full))
    assert again.leading_verdict == "no-effect"


def test_each_further_variant_widens_the_intervals_but_an_a_a_check_does_not():
    def old(**others):
        results = trials(10, **FIVE, old=FIVE["placebo"], **others)
        return summarize(results, Design(same_as_treatment=["again"])).variants["old"]

    assert old(again=FIVE["treatment"]) == old()
    among = old(other=FIVE["baseline"])
    assert among.comparisons == 2 and among.ci95_these_tasks[0] < old().ci95_these_tasks[0]


@pytest.mark.parametrize(
    ("again", "said"), [((5, 5, 7, 9, 9), "can be chance"), ((0,) * 5, "more than chance")]
)
def test_an_a_a_check_shows_the_noise_floor(again, said):
    text = printed(summarize(trials(10, **FIVE, again=again), Design(same_as_treatment=["again"])))
    assert "Noise floor" in text and said in text


def test_domains_outcomes_help_and_the_judge_are_on_the_card():
    results = [
        replace(t, outcomes={"lines": t.repeat}, needed_human_help=t.repeat == 1)
        for t in trials(10, **FIVE)
    ]
    run = summarize(results, Design(domains={"t000": "docs", "t001": "docs", "t002": "code"}))
    assert {name: d.difference_pp for name, d in run.domains.items()} == {"code": 40, "docs": 50}
    arm = run.arms["placebo"]
    assert (arm.outcomes, arm.needed_human_help) == ({"lines": 5.5}, 0.1)
    run = run.model_copy(update={"judge": JudgeSummary(models=["j"], kappa=0.7, samples=40)})
    for lang in ("en", "zh-CN"):
        assert all(part in printed(run, lang) for part in ("docs 2 0% 50% +50.0", "5.50", "0.70"))


def test_power_uses_what_is_known():
    assumed = plan_power(30, 3, [])
    assert assumed.twice_the_tasks_pp < assumed.twice_the_repeats_pp < assumed.detectable_pp
    settled = plan_power(30, 3, trials(5, baseline=[0, 5] * 15))
    assert settled.rests_on == "calibration" and settled.detectable_pp < assumed.detectable_pp
    uneven = plan_power(30, 3, trials(5, placebo=[0, 5] * 15, treatment=[5, 0] * 15))
    assert (uneven.rests_on, uneven.advice) == ("earlier-run", "more-tasks")
    assert uneven.detectable_pp is None
    assert str(assumed.detectable_pp) in power_sentences(assumed, "zh-CN")[0]


def test_a_saturated_set_can_detect_nothing():
    power = plan_power(30, 3, trials(3, baseline=[3] * 30))
    assert (power.detectable_pp, power.advice) == (None, "harder-tasks")
    assert "too weak to detect any uplift" in power_sentences(power, "en")[0]
