"""A call in this process is as good as one in a new process, and leaves nothing behind."""

import gc
import os
import signal
import sys
import threading
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import write_skill
from tests.support.runs import reader, setup
from tests.support.stand_in import StandIn


def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    collector = gc.isenabled(), gc.get_threshold()
    lasting = [thread for thread in threading.enumerate() if not thread.daemon]
    return Path.cwd(), dict(os.environ), sys.argv, sys.stdin, handlers, collector, lasting


def test_both_ways_give_the_same_output_and_exit_code():
    write_skill(Path("project/tags"), "See [a](gone.md)")
    words = ["probe", "tags", "--lang=zh-CN", "--fail-on=warning"]
    given = {"cwd": "project", "env": {"COLUMNS": "60"}, "code": 1}
    assert cli(*words, **given) == cli(*words, **given, process=True)


def test_a_call_leaves_this_process_as_it_was():
    with StandIn(reader) as server:
        before, frozen = state(), gc.get_freeze_count()
        cli("run", *setup(1), *server.flags(), env={"UPLIFT_API_KEY": "dummy"})
        cli("card", "runs.db", cwd=".uplift")
        assert state() == before
    assert gc.get_freeze_count() <= frozen


def test_a_variable_that_only_a_new_process_reads_is_not_ignored():
    with pytest.raises(AssertionError, match="process=True"):
        cli("--version", env={"PYTHONHASHSEED": "1"})
