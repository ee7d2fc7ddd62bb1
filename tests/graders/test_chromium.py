import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.needs import ROOT
from tests.support.pages import grade_page, need_chromium
from upliftbench.graders import GradingContext, chromium, grader_for
from upliftbench.spec.checks import BrowserCheck
from upliftbench.spec.errors import InputError

pytestmark = pytest.mark.system

psutil = pytest.importorskip("psutil")

CHECK = {"kind": "browser", "steps": [{"expect": "shown('p')"}]}
HANGS = "<script>for (;;);</script>"
# Grades a page that hangs, once a first one has started the browser.
GRADER = f"""
from tests.support.pages import grade_page
print(grade_page({CHECK}, "<p>Hello").score, flush=True)
grade_page({CHECK}, "{HANGS}")
"""


@pytest.fixture(autouse=True, scope="module")
def _without_earlier_browsers():
    """Other files leave this process with other builds of Chromium, which look like ours."""
    while chromium._hosts:
        _, host = chromium._hosts.popitem()
        host._shut_down()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def is_a_browser(process):
    with suppress(psutil.NoSuchProcess):
        words = " ".join(process.cmdline())
        return "--remote-debugging-pipe" in words and "--type=" not in words
    return False


def our_browser():
    """The Chromium that this process started."""
    assert grade_page(CHECK, "<p>Hello").score == 1
    started = filter(is_alive, psutil.Process().children(recursive=True))
    (browser,) = (child for child in started if is_a_browser(child))
    return browser


def busy_tab(browser):
    for child in browser.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "--type=renderer" in " ".join(child.cmdline()) and child.cpu_times().user > 0.4:
                return child
    return None


@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_nothing_is_left_behind_and_the_browser_gets_no_key(ending):
    need_chromium()
    with (
        TemporaryDirectory() as scratch,  # tmp_path is too long for Chromium's socket
        subprocess.Popen(
            [sys.executable, "-c", GRADER],
            cwd=ROOT,
            env={**os.environ, "OPENAI_API_KEY": "dummy", "TMPDIR": scratch},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        assert process.stdout.readline() == b"1.0\n"
        (driver,) = psutil.Process(process.pid).children()
        (browser,) = driver.children()
        variables = browser.environ()
        wait_until(lambda: busy_tab(browser))
        started = [driver, *driver.children(recursive=True)]
        if ending == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        process.wait(60)
        wait_until(lambda: not any(map(is_alive, started)))
        assert list(Path(scratch).iterdir()) == []
        assert "OPENAI_API_KEY" not in variables
        assert b"never retrieved" not in process.stderr.read()


@pytest.mark.parametrize("part", ["tab", "browser", "driver", "slow driver"])
def test_a_crash_is_a_fault_and_spares_the_next_page(part):
    browser = our_browser()
    with ThreadPoolExecutor() as pool:
        grading = pool.submit(grade_page, CHECK, HANGS)
        tab = wait_until(lambda: busy_tab(browser))
        victim = {"tab": tab, "browser": browser}.get(part, browser.parent())
        if part == "slow driver":  # so that it dies with our question to the tab unanswered
            victim.suspend()
            time.sleep(0.6)
        victim.kill()
    assert grading.result().score is None
    assert "Chromium" in grading.result().fault
    assert grade_page(CHECK, "<p>Again").score == 1


def test_a_stalled_machine_costs_the_page_nothing():
    browser = our_browser()
    check = {"kind": "browser", "seconds": 1.5, "steps": [{"expect": "shown('p')"}]}
    page = "<p>Hello<script>for (let end = Date.now() + 1000; Date.now() < end; );</script>"
    with ThreadPoolExecutor() as pool:
        grading = pool.submit(grade_page, check, page)
        while not (tab := busy_tab(browser)) and not grading.done():
            time.sleep(0.02)
        if tab:  # otherwise the machine is slow without our help
            tab.suspend()
            time.sleep(1.5)
            tab.resume()
    assert grading.result().score == 1


def test_a_browser_that_cannot_start_is_a_fault(monkeypatch):
    need_chromium()
    monkeypatch.setenv("UPLIFT_CHROMIUM", "false")
    result = grade_page(CHECK, "<p>Hello")
    assert result.score is None
    assert "did not start" in result.fault
    with pytest.raises(InputError, match="did not start"):
        grader_for("browser").require([], GradingContext())


def test_require_says_how_to_get_chromium(monkeypatch, tmp_path):
    need_chromium()
    grader_for("visual-diff").require([], GradingContext())
    monkeypatch.setenv("UPLIFT_CHROMIUM", str(tmp_path / "nothing"))
    assert chromium.find_chromium() is None
    with pytest.raises(InputError, match=r"none at .*nothing.*playwright install chromium"):
        grader_for("browser").require([], GradingContext())


def test_require_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "playwright", None)
    with pytest.raises(InputError, match=r"upliftbench\[browser\]"):
        grader_for("browser").require([], GradingContext())


def test_an_old_browser_is_refused_before_anything_is_spent():
    need_chromium()
    check = BrowserCheck(kind="browser", steps=[{"expect": "true"}], min_chromium=9999)
    with pytest.raises(InputError, match="need Chromium 9999"):
        grader_for("browser").require([check], GradingContext())
