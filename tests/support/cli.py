"""Call the command line: in this process, unless a test asks for a process of its own."""

import gc
import io
import os
import signal
import subprocess
import sys
import threading
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from tempfile import TemporaryFile
from unittest import mock

import pytest

from upliftbench.cli import main
from upliftbench.graders import judges
from upliftbench.models import prices
from upliftbench.workspace.bubblewrap import problem as bubblewrap_problem

COMMAND = [sys.executable, "-m", "upliftbench"]
# A process reads each of these once, so that a later change has no effect.
_READ_ONCE = ("PYTHON", "TZ", "TMPDIR", "LANG", "LC_")


@dataclass(frozen=True)
class Done:
    code: int
    out: str
    err: str


def cli(*args, code=0, cwd=None, env=None, stdin="", typed=None, process=False):
    """Run a command and check its exit code; `code=None` accepts any.

    `stdin` is piped in, and `typed` comes from a terminal instead. `process=True` costs a second or
    two. It is for what only a new process shows: its imports, its encodings, its temporary folder
    and what libraries print.
    """
    call = _in_a_new_process if process else _in_this_process
    with _piped(stdin) if typed is None else _terminal(typed) as source:
        done = call([str(arg) for arg in args], cwd or ".", env or {}, source)
    assert "Traceback" not in done.err, done.err
    assert code in (None, done.code), done
    return done


def invoke(*args, **options):
    """The stdout of a command that must succeed."""
    return cli(*args, **options).out


def refusal(*args, **options):
    """Run a command on bad input, and return its one line of error."""
    done = cli(*args, code=2, **options)
    (line,) = [line for line in done.err.splitlines() if line.startswith("error: ")]
    return line


def unwrapped(text):
    """Output on one line, so that a test does not depend on where its lines break."""
    return " ".join(text.split())


def logged_so_far():
    """The stderr of the command that is running in this process, for a stand-in to wait on."""
    return sys.stderr.buffer.getvalue().decode()


def forget_the_machine():
    """Drop what this process has learnt of the machine and of servers, as a new one would.

    The other caches depend on their arguments alone, or are slow to fill, and are shared.
    """
    bubblewrap_problem.cache_clear()
    judges._takes_no_schema.clear()
    prices.price_table.cache_clear()
    prices.charges_cache_writes.cache_clear()
    prices.data_snapshot.set_custom_snapshot(None)


@contextmanager
def _piped(text):
    with TemporaryFile("w+", encoding="utf-8") as source:
        source.write(text)
        source.seek(0)
        yield source


@contextmanager
def _terminal(text):
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as source:
        keys.write(text.encode())
        yield source


def _in_a_new_process(args, cwd, env, stdin):
    done = subprocess.run(
        [*COMMAND, *args], cwd=cwd, env=os.environ | env, stdin=stdin, capture_output=True
    )
    return Done(done.returncode, done.stdout.decode(), done.stderr.decode())


def _stream():
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)


def _in_this_process(args, cwd, env, stdin):
    assert not [name for name in env if name.startswith(_READ_ONCE)], "give process=True"
    out, err = _stream(), _stream()
    thresholds, on_sigterm = gc.get_threshold(), signal.getsignal(signal.SIGTERM)
    forget_the_machine()
    try:
        with (
            chdir(cwd),
            mock.patch.dict(os.environ, env),
            mock.patch.multiple(sys, argv=["upliftbench", *args], stdin=stdin),
            redirect_stdout(out),
            redirect_stderr(err),
            # What is frozen is never freed, open files included.
            mock.patch.object(gc, "freeze", lambda: None),
            # pytest would turn a thread's traceback into a warning.
            mock.patch.object(threading, "excepthook", threading.__excepthook__),
            pytest.raises(SystemExit) as ending,
        ):
            main()
    finally:
        gc.set_threshold(*thresholds)
        signal.signal(signal.SIGTERM, on_sigterm)
        forget_the_machine()
    return Done(ending.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
