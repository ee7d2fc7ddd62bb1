import json
from pathlib import Path

import click
import pytest

from tests.support.cli import cli, refusal
from tests.support.files import write
from tests.support.runs import reader, setup
from tests.support.stand_in import StandIn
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
