"""Grade pages in a real Chromium."""

import os
import shutil
from importlib.util import find_spec

from tests.support.needs import missing, require_mark
from upliftbench.graders import GradingContext, Submission, grade
from upliftbench.graders.chromium import find_chromium
from upliftbench.spec.tasks import LoadedTask, Task
from upliftbench.spec.tree import File


def need_chromium():
    require_mark()
    if not find_spec("playwright"):
        missing("the browser extra is not installed; install it with: pip install -e '.[browser]'")
    if not find_chromium():
        missing("Chromium is not installed; install it with: .venv/bin/playwright install chromium")


def lightest_chromium():
    """The headless shell has the same engine, and opens a page for half of the CPU."""
    need_chromium()
    if os.environ.get("UPLIFT_CHROMIUM"):
        return find_chromium()
    return shutil.which("chromium-headless-shell") or find_chromium()


def tree(files):
    return {
        name: data
        if isinstance(data, File)
        else File(data.encode() if isinstance(data, str) else data)
        for name, data in files.items()
    }


def grade_page(check, workspace, hidden=None, fixture=None, context=None):
    """`workspace` is index.html's text or a dict of files; `hidden` maps a path to its files."""
    need_chromium()
    task = LoadedTask(
        Task(id="page", prompt="Fix the page.", grader=check),
        tree(fixture or {}),
        {path: tree(files) for path, files in (hidden or {}).items()},
    )
    files = {"index.html": workspace} if isinstance(workspace, str) else workspace
    return grade(Submission(task, "", tree(files)), context or GradingContext())
