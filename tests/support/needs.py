"""Skip a test that lacks a program or sample. Under .ci/run a missing program is a failure."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    if os.environ.get("UPLIFT_TEST_REQUIRE_PROGRAMS"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def shared(relative):
    """Other people's files, which are kept beside the checkout and never in it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"no {relative} beside the checkout")
    return path
