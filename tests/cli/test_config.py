import json
from pathlib import Path

import click
import pytest

from tests.support.cli import cli, refusal
from tests.support.files import write
from tests.support.runs import reader, setup
from tests.support.stand_in import StandIn
from tests.test_docs import every_command
from upliftbench.cli import cli as root


def configure(text):
    write(Path(), {"upliftbench.yaml": text})


def test_the_file_gives_defaults_and_flags_win():
    setup()
    with StandIn(reader) as server:
        configure(
            f"\ufeffSkill: releases\r\ntaskset: tasks.yaml\r\nbase_url: {server.url()}\r\n"
            "model: x\r\n"
            "repeats: 9\r\nprice: [1, 2]\r\narms: [placebo, treatment]\r\nbudget: 7\r\n"
            "fail-on: error\r\nformat: json\r\nrun: {repeats: 2}\r\n"
        )
        assert json.loads(cli("run", "--dry-run").out)["trials"] == 24
        assert json.loads(cli("run", "--dry-run", "--repeats", "1").out)["trials"] == 12
        assert json.loads(cli("probe", "releases").out)["tier0"]["budget"] == 7
    assert not server.calls


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "lang: en\nbugdet: 5\n",
            'upliftbench.yaml:2: unknown key "bugdet"; did you mean "budget"',
        ),
        ("probe:\n  budget: lots\n", "upliftbench.yaml:2: budget:"),
        ("fail-on: eror\n", "upliftbench.yaml:1: fail-on:"),
        ("format: markdwon\n", "upliftbench.yaml:1: format:"),
        ("- budget\n", "expected keys and values"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, words):
    setup()
    configure(text)
    assert words in refusal("probe", "releases")


def test_the_probes_keys_reach_the_action():
    configure("probe: {budget: 7, against: main}\nmargin: 3\n")
    with click.Context(root) as ctx:
        root.resolve_command(ctx, ["pr-comment"])
    assert ctx.default_map == {"pr-comment": {"budget": "7"}}


# A plausible value of each key that several commands have a flag for.
SHARED = {
    **{"only": "static-cost", "format": "markdown", "fail-on": "[warning, hurts, worse]"},
    **{"model": "local", "repeats": 2, "task": "a*", "select": "a", "activation": "auto"},
    **{"db": "runs.db", "taskset": "tasks.yaml", "skill": "releases", "save": "true"},
}


def defaults_of(*words):
    with click.Context(root) as ctx:
        root.resolve_command(ctx, list(words))
    found = ctx.default_map or {}
    for word in words:
        found = found.get(word, {})
    return found


def test_each_command_takes_only_the_keys_that_are_its_own():
    configure("".join(f"{key}: {value}\n" for key, value in SHARED.items()))
    taken = {
        " ".join(path): defaults_of(*path)
        for path, command in every_command()
        if not isinstance(command, click.Group)
    }
    assert [name for name in taken if "only" in taken[name]] == ["probe", "pr-comment"]
    assert (taken["run"]["format"], taken["run"]["save"]) == ("markdown", "results")
    assert taken["card"].keys() == {"format", "fail_on", "save"}
    assert taken["taskset validate"].keys() == {"skill"}
    assert taken["runs list"].keys() == {"db"}


def test_a_key_under_a_commands_name_is_its_own():
    configure("only: static-cost\nmodel: a\ntaskset: {only: t1}\ncard: {model: b}\n")
    assert defaults_of("taskset", "validate")["only"] == ["t1"]
    assert defaults_of("card")["model"] == "b"


def test_keys_for_other_commands_break_none():
    setup(2, examples={"solution": "heliotrope", "wrong": "No."})
    configure("only: static-cost\nformat: sarif\nselect: releases\n")
    cli("taskset", "validate", "tasks.yaml")
    with StandIn(reader) as server:
        cli("run", "--skill", "releases", "--taskset", "tasks.yaml", *server.flags())
    for words in (["runs", "list"], ["card", ".uplift/runs.db"]):
        assert "releases" in cli(*words).out


def test_a_file_names_its_task_set_and_has_keys_for_the_commands_of_that_name():
    configure("taskset: evals\ntaskset validate: {only: t1}\n")
    assert defaults_of("taskset", "validate")["only"] == ["t1"]
    assert defaults_of("run")["taskset"] == "evals"


@pytest.mark.parametrize("section", ["taskset", "taskset validate"])
def test_a_misspelt_key_under_a_group_is_refused(section):
    configure(f"{section}:\n  onyl: t1\n")
    line = refusal("taskset", "validate", "tasks.yaml")
    assert ':2: unknown key "onyl"; did you mean "only"?' in line
