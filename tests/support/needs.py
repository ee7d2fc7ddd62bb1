"""Skip a test that lacks a program, model or sample. Under .ci/run only a sample may be missing."""

import os
import shutil
import sys
from ctypes import CDLL
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from upliftbench import InputError
from upliftbench.models.local.names import resolve

ROOT = Path(__file__).resolve().parents[2]
_PATH = os.environ["PATH"]  # before a test narrows it
_marks = {"system"}  # for a test's own child process
_APT_NAMES = {"bwrap": "bubblewrap", "node": "nodejs", "rg": "ripgrep", "unshare": "util-linux"}
_CONDA_NAMES = {name: name for name in ("act", "actionlint")} | {"llama-server": "llama.cpp"}


def note_marks(item):
    _marks.clear()
    _marks.update(mark.name for mark in item.iter_markers())


def missing(reason):
    if os.environ.get("UPLIFT_TEST_REQUIRE_PROGRAMS"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_mark():
    """So that `make quick` needs no system program."""
    assert _marks & {"system", "local_model"}, "mark this test with pytest.mark.system"


def program(name):
    if name != "git":
        require_mark()
    if name in _CONDA_NAMES:
        install = f"micromamba install --channel conda-forge {_CONDA_NAMES[name]}"
    else:
        install = f"sudo apt-get install {_APT_NAMES.get(name, name)}"
    found = shutil.which(name, path=_PATH)
    return found or missing(f"{name} is not installed; install it with: {install}")


@cache
def _local_model_problem():
    if not find_spec("xllamacpp"):
        return "the local extra is not installed; install it with: pip install -e '.[local]'"
    if sys.platform == "linux":
        try:
            CDLL("libgomp.so.1")
        except OSError:
            return "OpenMP is not installed; install it with: sudo apt-get install libgomp1"
    from upliftbench.models.local.cache import cached_model

    try:
        cached_model(resolve("135M"), print)
    except InputError as error:
        return str(error)
    return None


def need_local_model():
    if problem := _local_model_problem():
        missing(problem)


OWN_SKILLS = [
    ROOT / name
    for name in (".agents/skills/upliftbench", "examples/changelog/v2", "examples/support-replies")
]


def shared(relative):
    """Other people's files, which are kept beside the checkout and never in it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"no {relative} beside the checkout")
    return path
