import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.support.needs import ROOT
from tests.support.pages import grade_page, need_chromium
from upliftbench.graders import GradingContext, chromium, grader_for
from upliftbench.spec.errors import InputError

psutil = pytest.importorskip("psutil")

CHECK = {"kind": "browser", "steps": [{"expect": "shown('p')"}]}
# Grades one page for each line that it reads.
GRADER = f"""
import sys
from tests.support.pages import grade_page
for page in sys.stdin:
    print(grade_page({CHECK}, page).score, flush=True)
"""


@contextmanager
def grading_process():
    need_chromium()
    with subprocess.Popen(
        [sys.executable, "-c", GRADER],
        cwd=ROOT,
        env={**os.environ, "OPENAI_API_KEY": "dummy"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    ) as process:
        process.stdin.write("<p>Hello\n")
        assert process.stdout.readline() == "1.0\n"
        (driver,) = psutil.Process(process.pid).children()
        yield process, driver


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("killed", [False, True])
def test_no_process_is_left_behind(killed):
    with grading_process() as (process, driver):
        started = [driver, *driver.children(recursive=True)]
        assert len(started) > 2
        if killed:
            process.kill()
    for _ in range(300):
        if not psutil.wait_procs(list(filter(is_alive, started)), timeout=0.2)[1]:
            break
    assert not any(map(is_alive, started))


def test_a_lost_browser_is_a_fault_and_is_started_again():
    with grading_process() as (process, driver):
        (browser,) = driver.children()
        assert "OPENAI_API_KEY" not in browser.environ()
        process.stdin.write("<script>for (;;);</script>\n")
        with suppress(psutil.TimeoutExpired):
            browser.wait(2)
        os.killpg(browser.pid, 9)
        assert process.stdout.readline() == "None\n"
        process.stdin.write("<p>Again\n")
        assert process.stdout.readline() == "1.0\n"


def test_a_browser_that_cannot_start_is_a_fault(monkeypatch):
    need_chromium()
    monkeypatch.setenv("UPLIFT_CHROMIUM", "false")
    result = grade_page(CHECK, "<p>Hello")
    assert result.score is None
    assert "did not start" in result.fault
    with pytest.raises(InputError, match="did not start"):
        grader_for("browser").require(GradingContext())


def test_require_says_how_to_get_chromium(monkeypatch, tmp_path):
    need_chromium()
    grader_for("visual-diff").require(GradingContext())
    monkeypatch.setenv("UPLIFT_CHROMIUM", str(tmp_path / "nothing"))
    assert chromium.find_chromium() is None
    with pytest.raises(InputError, match=r"none at .*nothing.*playwright install chromium"):
        grader_for("browser").require(GradingContext())


def test_require_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(InputError, match=r"upliftbench\[browser\]"):
        grader_for("browser").require(GradingContext())
