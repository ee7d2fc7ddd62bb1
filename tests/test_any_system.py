"""What must work with no sandbox. GitHub runs this file on macOS and Windows too."""

import json

import pytest

from tests.support.cli import cli
from tests.support.needs import ROOT
from tests.support.runs import reader, setup
from tests.support.stand_in import StandIn

pytestmark = pytest.mark.slow


def test_probe_counts_a_skill_and_draws_its_card():
    skill = ROOT / "examples/changelog/v2/changelog"
    (cost,) = json.loads(cli("probe", skill, "--format", "json").out)["tier0"]["skills"]
    assert (
        f"{cost['tokens']['activation']:,}"
        in cli("probe", skill, "--lang", "zh-CN", process=True).out
    )


def test_a_chat_run_gives_a_verdict_and_resumes_with_no_call():
    with StandIn(reader) as server:
        command = ["run", *setup(), *server.flags(), "--yes", "--save"]
        assert "Helps" in cli(*command, process=True).out
        assert "Helps" in cli(*command).out
    assert len(server.calls) == 6 * 3 * 3
