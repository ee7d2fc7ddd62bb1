"""A change to a text of ours gives a new experiment, but only where the agent meets it."""

import json
from dataclasses import replace

import pytest

from tests.support.cli import cli
from tests.support.runs import reader, run, setup
from tests.support.stand_in import StandIn
from upliftbench.harnesses import builtin, prompts
from upliftbench.models.base import Tool
from upliftbench.runner import trial

OTHER_TOOLS = builtin.TOOLS | {"read_file": Tool("read_file", "Show a file.", {"type": "object"})}
READS = {"tools": ["read_file"]}


@pytest.fixture
def server():
    with StandIn(reader) as running:
        yield running


@pytest.mark.parametrize(
    ("change", "task", "options", "is_met"),
    [
        ((prompts, "ROLE", "You help."), {}, {}, True),
        ((builtin, "CAPABILITIES", replace(builtin.CAPABILITIES, revision=2)), {}, {}, True),
        ((prompts, "told_text", lambda skills: "Use it."), {}, {"activation": "told"}, True),
        ((prompts, "told_text", lambda skills: "Use it."), {}, {"activation": "auto"}, False),
        ((prompts, "catalog_text", lambda skills: "Pick one."), {}, {}, False),
        ((builtin, "TOOLS", OTHER_TOOLS), READS, {}, True),
        ((builtin, "TOOLS", OTHER_TOOLS), {}, {}, False),
        ((builtin, "TOOL_RESULTS_REVISION", 2), READS, {}, True),
        ((builtin, "TOOL_RESULTS_REVISION", 2), {}, {}, False),
        ((trial, "INVITATION", "Ask away."), {}, {}, False),
    ],
)
def test_trials_are_pooled_only_if_their_agents_met_the_same(
    server, monkeypatch, change, task, options, is_met
):
    setup(2, **task)
    before = run(server, repeats=1, **options)
    server.calls.clear()
    monkeypatch.setattr(*change)
    after = run(server, repeats=1, **options)
    assert (after.experiment != before.experiment, bool(server.calls)) == (is_met, is_met)
    assert after.reused == 0


def test_a_plan_that_was_frozen_with_other_prompts_is_read_but_gets_no_trials(server, monkeypatch):
    flags = [*setup(2), *server.flags(), "--format=json"]
    cli("run", *flags, "--repeats", 1)
    done, undone = (
        json.loads(cli("run", *flags, "--repeats", n, "--dry-run").out)["plan"] for n in (1, 2)
    )
    server.calls.clear()
    monkeypatch.setattr(prompts, "ROLE", "You help.")
    cli("run", "--plan", done)
    for words in (["run", "--plan", undone], ["runs", "redo", "t0"]):
        assert "other prompts of ours" in cli(*words, code=2).err
    assert server.calls == []


def test_a_study_gets_no_cohort_under_other_prompts(server, monkeypatch, tmp_path):
    setup(2)
    words = ["study", "releases", "--taskset", "tasks.yaml", "--base-url", server.url()]
    cli(*words, "--model", "large=m", "--repeats", 1)
    monkeypatch.setattr(prompts, "ROLE", "You help.")
    cli(*words)
    with (tmp_path / "releases/SKILL.md").open("a") as skill:
        skill.write("One more line.\n")
    assert "our prompts have changed" in cli(*words, code=2).err
