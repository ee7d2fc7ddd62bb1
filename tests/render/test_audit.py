import json
from dataclasses import replace

import pytest

from tests.render.runs import RATES, card_of, trials
from tests.support.cli import cli
from tests.support.runs import reader
from tests.support.runs import setup as write_experiment
from tests.support.stand_in import StandIn
from upliftbench.analysis.audit import audit, audit_file
from upliftbench.analysis.early_stopping import plan_order
from upliftbench.files.cards import read_card
from upliftbench.files.trial_csv import trials_csv
from upliftbench.render.save import save
from upliftbench.spec.tier1 import Tier1


def audited(results, folder, **options):
    card_path, trials_path, _ = save(card_of(results, **options), trials_csv(results), folder)
    card = read_card(card_path)
    return card.tier1, audit_file(card, trials_path)


@pytest.fixture(scope="module")
def honest():
    results = trials()
    results[0] = replace(results[0], score=None, status="lost")
    return card_of(results).tier1.model_dump_json(), results


@pytest.mark.parametrize("partial", [False, True])
def test_a_saved_card_with_gaps_and_a_variant_follows(tmp_path, partial):
    results = trials(rates=RATES | {"short": 0.5})[1:-7]
    run, fault = audited(results, tmp_path, partial=partial, domains={"task-0": "a", "task-1": "b"})
    assert "partial" in run.flags
    assert fault is None


def test_a_run_is_saved_as_a_card_that_follows_and_drawn_with_a_tasks_trials(tmp_path):
    with StandIn(reader) as server:
        flags = [*write_experiment(12), *server.flags(), "--stop-early", "--format", "html"]
        page = cli("run", *flags, "--save").out
    assert "heliotrope" not in page
    page = cli("card", ".uplift/runs.db", "--format", "html", "--task", "t0").out
    assert page.count("<article ") == 3
    assert "heliotrope" in page
    (table,) = (tmp_path / "results").glob("*.csv")
    card = read_card(table.with_suffix(".json"))
    assert "stopped-early" in card.tier1.flags
    assert audit_file(card, table) is None
    assert "stopped early" in table.with_suffix(".badge.svg").read_text("utf-8")


def test_an_early_stop_is_replayed(tmp_path):
    order = plan_order("e1", [f"task-{task}" for task in range(30)], 3)
    results = trials(order[:40])
    run, fault = audited(results, tmp_path, stop_early_order=order)
    assert ("stopped-early" in run.flags, run.ci95, fault) == (True, None, None)
    narrowed = run.model_copy(update={"ci95_these_tasks": (60.0, 80.0)})
    assert "ci95_these_tasks" in audit(narrowed, results)[0]


@pytest.mark.parametrize(
    ("named", "edit"),
    [
        ("uplift_pp", lambda run: run.update(uplift_pp=run["uplift_pp"] + 0.1)),
        ("ci95[0]", lambda run: run["ci95"].__setitem__(0, 50)),
        ("verdict", lambda run: run.update(verdict="no-effect")),
        ("n_tasks", lambda run: run.update(n_tasks=30)),
        ("repeats", lambda run: run.update(repeats=3)),
        ("arms.placebo.mean_pct", lambda run: run["arms"]["placebo"].update(mean_pct=0)),
        ("arms has", lambda run: run["arms"].pop("baseline")),
        ("tasks has 7", lambda run: run["tasks"].pop()),
        ('flags lacks "lost-trials"', lambda run: run.pop("flags")),
        ("model is grand", lambda run: run.update(model="grand")),
    ],
)
def test_an_edited_figure_is_named(honest, named, edit):
    run = json.loads(honest[0])
    edit(run)
    (fault,) = audit(Tier1(**run), honest[1])
    assert fault.startswith(f"tier1.{named}")


def test_a_card_without_a_later_field_still_follows(honest):
    run = json.loads(honest[0])
    for task in run["tasks"]:
        del task["scores"]
    assert audit(Tier1(**run), honest[1]) == []


def test_check_fails_on_a_stale_site_and_on_changed_or_missing_trials(tmp_path):
    results = trials()
    card, table, _ = save(card_of(results), trials_csv(results), tmp_path / "results")
    cli("site")
    assert "up to date" in cli("site", "--check").out
    table.write_text(trials_csv([replace(results[0], score=0.5), *results[1:]]))
    audit_line, stale_line = cli("site", "--check", code=1).out.splitlines()
    assert f"{card.name}: tier1.arms.baseline.mean_pct" in audit_line
    assert f"{table.name}: stale" in stale_line
    table.unlink()
    assert "trials are missing" in audit_file(read_card(card), table)
