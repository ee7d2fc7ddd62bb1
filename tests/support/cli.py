"""Run the command line as a user does: in a process of its own."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "upliftbench"]


def upliftbench(*args, cwd=None, env=None, code=0, stdin=None):
    """Run a command and check its exit code; `code=None` accepts any."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert code is None or done.returncode == code, (done.returncode, done.stdout, done.stderr)
    return done


def refusal(*args, **options):
    """Run a command on bad input, and return its one line of error."""
    done = upliftbench(*args, code=2, **options)
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    return line


def unwrapped(text):
    """Output on one line, so that a test does not depend on where its lines break."""
    return " ".join(text.split())
