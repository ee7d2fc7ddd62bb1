"""Small versions of benchmarks/error_rates, and proof that its shortcuts are the real methods."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.error_rates import (
    ablation,
    check,
    cost,
    coverage,
    edits,
    gate,
    graded,
    package,
    power,
    stopping,
    tails,
    trim,
)
from benchmarks.error_rates import populations as p
from tests.support import needs
from upliftbench import load_card
from upliftbench.analysis.early_stopping import Monitor
from upliftbench.stats import paired_interval, percentile_interval

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("n_tasks", [5, 30])
def test_the_headline_covers_where_the_percentile_bootstrap_does_not(n_tasks):
    shares = [coverage.coverage(each, n_tasks, 1, runs=500) for each in p.POPULATIONS.values()]
    headline, percentile, these_tasks = np.min(shares, axis=0)
    assert headline >= 0.92 and these_tasks >= 0.92
    assert percentile < headline


def test_the_weak_spot_is_as_published():
    assert coverage.coverage(p.WEAK_SPOT, 32, 1)[0] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("real", "shortcut"),
    [(paired_interval, tails.bayesian_covers), (percentile_interval, tails.percentile_covers)],
)
def test_the_simulations_intervals_are_the_cards(real, shortcut):
    rng = np.random.default_rng(1)
    for totals in p.blocks(rng, *p.seven_tasks(rng, (5, 20)), 5).sum(axis=2):
        low, high = real(totals / 5)
        at = np.array([low - 0.02, low + 0.02, high - 0.02, high + 0.02])
        assert shortcut(np.tile(totals, (4, 1)), 5, at).tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    "draw", [p.seven_tasks, stopping.fixed((1, 1)), stopping.fixed((0.8, 0.6))]
)
def test_the_simulations_decisions_are_the_monitors(draw):
    rng = np.random.default_rng(2)
    runs = stopping.in_plan_order(rng, p.blocks(rng, *draw(rng, (8, 30)), 5))
    for run, verdict, used in zip(runs, *stopping.decisions(runs), strict=True):
        monitor = Monitor([("t", index) for index in range(150)])
        for index, difference in enumerate(run.tolist()):
            monitor.feed("t", index, difference)
        assert (monitor.verdict, len(monitor.read)) == (verdict, used)


@pytest.mark.parametrize("name", stopping.NO_EFFECT)
def test_looking_after_every_block_rarely_finds_a_false_gain(name):
    assert stopping.false_helps(stopping.NO_EFFECT[name], 30, 5, runs=1000) <= 0.025


def test_running_a_tasks_repeats_together_would_find_many():
    assert stopping.false_helps(stopping.mirrored, 10, 20, 300, stopping.task_by_task) > 0.25


def test_a_clear_effect_is_decided_in_a_third_of_the_trials():
    assert np.median(stopping.simulate(p.seven_tasks, 30, 5, runs=300)[1]) <= 50


@pytest.mark.parametrize("plan", [(12, 3, False), (30, 3, False), (30, 5, True)])
@pytest.mark.parametrize("case", ["Beta(2, 2), nothing known", "Mostly settled, calibrated"])
def test_predicted_power_is_the_simulated_power(case, plan):
    assert power.simulated_power(power.CASES[case], *plan, 100) == pytest.approx(0.8, abs=0.05)


def test_the_gate_stops_a_loss_of_the_margin_and_passes_a_steady_skill():
    assert gate.passes(p.mostly_settled, gate.evenly, 40, 5, runs=100) <= 0.05
    assert all(gate.worst_when_all_passed(failures)[1] <= 0.05 for failures in (0, 1, 2))
    assert gate.passes(gate.always, np.copy, 30, 3, runs=1) == 1


def test_an_ablation_finds_independent_sections_in_600_trials_and_a_few_prompts():
    found, false, trials, prompts = ablation.simulate(ablation.FOUR, 600, runs=30)
    assert found >= 0.9 and false <= 0.05 and trials <= 600 and prompts <= 36


@pytest.mark.parametrize("needs", [(), tuple((*task, (4,)) for task in ablation.FOUR_NEEDED)])
def test_an_ablation_rarely_names_an_idle_section(needs):
    assert ablation.simulate(ablation.Skill(needs), 600, runs=40).false <= 0.05


def test_with_covers_an_ablation_finds_sections_that_have_two_tasks_each():
    ten = ablation.POPULATIONS["10 sections, each needed by 2 tasks"]
    assert ablation.simulate(replace(ten, covers="right"), 600, runs=10).found >= 0.85
    assert ablation.simulate(replace(ten, covers="wrong"), 600, runs=20).false <= 0.05


def test_wrong_covers_leave_an_ablation_the_trials_for_its_search():
    assert ablation.simulate(replace(ablation.FOUR, covers="wrong"), 600, runs=15).found >= 0.8


def test_a_trim_takes_out_what_no_task_needs_and_one_of_two_that_say_the_same():
    _, breaks, removed, trials = trim.rates(ablation.SAID_TWICE, runs=12)
    assert breaks <= 0.1 and removed >= 0.7 and trials <= 600


@pytest.mark.parametrize("n_tasks", [3, 30])
def test_the_cost_interval_covers_despite_runaway_trials(n_tasks):
    assert min(cost.coverage(one, n_tasks, 3, 1500) for one in cost.POPULATIONS.values()) >= 0.92


def test_three_graded_tasks_find_a_real_gain_and_no_cancelled_one():
    tasks = graded.real_tasks(needs.shared("samples/results/graded-scores.json"))
    found, *covered = graded.simulate(tasks, graded.resampled, 3, runs=400)
    assert found >= 0.55 and min(covered) >= 0.92
    assert min(graded.simulate(tasks, graded.cancelled(0.12), 3, runs=200)[1:]) >= 0.92


def test_the_published_graded_scores_are_covered_on_three_tasks():
    cards = map(load_card, sorted(needs.ROOT.glob("results/elsewhere/dotnet-skills--*.json")))
    pairs = [[t.scores["treatment"], t.scores["baseline"]] for c in cards for t in c.tier1.tasks]
    tasks = [np.array(pair) for pair in pairs if len(pair[0]) == len(pair[1]) == 3]
    found, *covered = graded.simulate(tasks, graded.resampled, 3, runs=200)
    assert found >= 0.45 and min(covered) >= 0.92


def test_a_gain_that_rare_zeros_cancel_is_covered():
    assert graded.exact_coverage((0.9, 0.8), (0, 0.8), 1 / 9, 9).min() >= 0.92


def test_of_100_skills_a_broken_one_is_named_and_harmless_ones_are_not():
    assert package.named(1, 0, runs=5) == 1
    assert package.harmless(package.HARMLESS["Coin flips"], runs=40)[0] <= 0.05


def test_of_40_edited_skills_a_gutted_one_fails_the_gate_and_harmless_ones_do_not():
    assert edits.caught(1, 0, runs=2) == 1
    assert edits.harmless(package.HARMLESS["Coin flips"], runs=20)[0] <= 0.05


def test_a_check_catches_one_broken_task_of_24_and_names_it():
    found = check.rates(p.mostly_settled, check.Fall(1, 1, 0), runs=40)
    assert found.fail >= 0.97 and found.trials < 100 and found.wrong_names <= 0.05
    assert check.rates(p.mostly_settled, check.Fall(1, 0.9, 0.1), runs=60).fail >= 0.75


def test_a_check_seldom_fails_a_fragile_task_even_if_trials_are_lost():
    assert check.rates(p.middling, check.FRAGILE, runs=60, lost=0.05).fail <= 0.1


def test_a_large_packages_budget_does_not_go_to_one_fragile_task():
    old, new = np.ones((2, 40, 3))
    old[0, 0], new[0, 0] = 0.8, 0.5
    for seed in range(5):
        results, _ = check.searched(np.random.default_rng(seed), old, new)
        assert sum(trial.task == "0000" for trial in results) <= 2 * (1 + 24 + 3)
