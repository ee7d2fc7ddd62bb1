"""Run a command in this process, where another would add only start-up time."""

import io
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

from upliftbench.cli import _exit_code


def cli(*args, code=0):
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch("sys.argv", ["upliftbench", *map(str, args)])
    with argv, redirect_stdout(out), redirect_stderr(err):
        returned = _exit_code()
    assert "Traceback" not in err.getvalue(), err.getvalue()
    assert code in (None, returned), (returned, out.getvalue(), err.getvalue())
    return SimpleNamespace(code=returned, out=out.getvalue(), err=err.getvalue())


def invoke(*args):
    """The stdout of a command that must succeed."""
    return cli(*args).out
