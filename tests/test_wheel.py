"""The built wheel, outside the checkout."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.needs import ROOT
from tests.support.runs import reader
from tests.support.stand_in import StandIn

pytestmark = pytest.mark.slow


def test_the_wheel_holds_its_skill_vocabulary_and_task_sets():
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        "wheel",
        "-d",
        Path("dist").resolve(),
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = Path("dist").glob("*.whl")
    zipfile.ZipFile(wheel).extractall("installed")
    with StandIn(reader) as server:
        skill = "upliftbench/bundled/house-rules"
        flags = ["--skill", skill, *server.flags(), "--taskset", "web-guidance", "--dry-run"]
        assert "32 tasks" in cli("run", *flags, cwd="installed", process=True).out
    where = [sys.executable, "-c", "import upliftbench.tasks.read as r; print(r.SHIPPED)"]
    assert b"/installed/" in subprocess.check_output(where, cwd="installed")
    card = json.loads(cli("demo", "--format", "json", cwd="installed", process=True).out)
    assert card["tier0"]["skills"][0]["tokens"]["activation"] > 300
