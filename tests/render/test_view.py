"""`view` and the ablation's page in Chromium, opened from a file as an author does."""

import sqlite3
from contextlib import chdir, closing
from itertools import product
from pathlib import Path

import pytest

from tests.ablation import test_ablate as ablation
from tests.support.cli import cli, invoke, refusal
from tests.support.runs import DB, RULE, reader, run, setup
from tests.support.stand_in import StandIn, tool
from upliftbench.store.database import Database
from upliftbench.store.plans import plans_run

pytestmark = pytest.mark.system

PHONE = {"viewport": {"width": 360, "height": 700}, "bypass_csp": True}
HOSTILE = "</pre><script>alert(1)</script><img src=x onerror=alert(1)> &amp; **c**"
ROWS = "nav tr[data-kinds]:visible th a"


def uneven(call):
    if "release 3" in call.prompt:
        return HOSTILE if RULE in call.system else "heliotrope"
    if "release 2" in call.prompt and not call.tool_results:
        return tool("write_file", path="notes.txt", content=f"{HOSTILE}\n")
    return "No idea." if "release 2" in call.prompt else reader(call)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("project")), StandIn(uneven) as server:
        setup(4, tools=["write_file"])
        run(server)
    return folder


@pytest.fixture(scope="module")
def view(project):
    return invoke("view", cwd=project).split()[-1]


def test_losses_come_first_and_a_cell_opens_its_trials_beside_the_others(view, open_page):
    page = open_page(view)
    assert page.locator(ROWS).all_inner_texts() == ["t3", "t2", "t0", "t1"]
    assert RULE not in page.inner_text("body")
    page.click("a[href='#task=t3&arm=treatment']")
    arms = page.locator(".arms article:visible")
    boxes = [arm.bounding_box() for arm in arms.all()]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes})) == (3, 1)
    assert arms.nth(2).locator(".answer").first.inner_text() == HOSTILE
    assert "lacks" in arms.nth(2).locator(".reason").first.inner_text()
    assert open_page(page.evaluate("location.href")).inner_text("main h2:visible") == "t3"


def test_the_keyboard_and_the_filters_move_among_tasks(view, open_page):
    page = open_page(view)
    for key, anchor in (("j", "t2"), ("ArrowUp", "t3"), ("ArrowRight", "t3&arm=baseline")):
        page.keyboard.press(key)
        assert page.evaluate("location.hash") == f"#task={anchor}"
    page.select_option(".filters select", "better")
    assert page.locator(ROWS).all_inner_texts() == ["t0", "t1"]
    page.locator("tbody a:visible").first.press("/")
    page.keyboard.type("T1")
    assert page.locator(ROWS).all_inner_texts() == ["t1"]


def test_a_search_that_matches_no_task_says_so(view, open_page, screen):
    page = open_page(view, **screen)
    page.fill("input", "t1")
    assert not page.is_visible("#no-match")
    page.fill("input", "t1x")
    assert page.is_visible("#no-match")


def test_it_opens_on_the_worst_task_and_page_down_scrolls_the_open_one(view, open_page):
    page = open_page(view, viewport={"width": 1280, "height": 300})
    assert page.locator("main h2:visible").all_inner_texts() == ["t3"]
    page.keyboard.press("j")
    page.keyboard.press("PageDown")
    assert page.evaluate("document.querySelector('main').scrollTop") > 100


def test_on_a_phone_calls_and_diffs_open_and_markup_stays_text(view, open_page):
    page = open_page(view, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("a[href='#task=t2&arm=treatment']")
    page.evaluate("document.querySelectorAll('main details').forEach(one => one.open = true)")
    shown = page.inner_text("[id='task=t2&arm=treatment']")
    assert "Wrote notes.txt" in shown and f"+{HOSTILE}" in shown
    assert page.locator("main script, img[onerror]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("a.close")
    assert page.locator(".arms article:visible").count() == 0


def test_the_page_never_replaces_a_database(project):
    assert "is a database" in refusal("view", "--out", DB, cwd=project)


def finish_with_copies(repeats):
    """Store each trial that the run lacks, as a copy of one of the same arm."""
    with Database(DB) as db:
        graders = plans_run(db)[0].graders
        with closing(sqlite3.connect(DB)) as reading:
            reading.row_factory = sqlite3.Row
            attempts = [dict(row) for row in reading.execute("SELECT * FROM attempts")]
            grades = {row["attempt"]: dict(row) for row in reading.execute("SELECT * FROM grades")}
        done = {(row["task"], row["arm"], row["repeat"]) for row in attempts}
        originals = {row["arm"]: row for row in attempts}
        with db.transaction():
            for task, arm, repeat in product(graders, originals, range(1, repeats + 1)):
                if (task, arm, repeat) not in done:
                    new = {"seq": None, "id": f"{task}-{arm}-{repeat}"}
                    db.insert("attempts", originals[arm] | new | {"task": task, "repeat": repeat})
                    graded = {"attempt": new["id"], "grader": graders[task]}
                    db.insert("grades", grades[originals[arm]["id"]] | new | graded)


@pytest.mark.slow
def test_of_3000_trials_only_the_open_tasks_are_laid_out(open_page):
    with StandIn(reader) as server:
        cli("run", *setup(250), *server.flags(), "--repeats=4", "--shard=1/250", "--yes")
    finish_with_copies(repeats=4)
    page = open_page(invoke("view").split()[-1] + "#task=t249")
    assert (page.locator(".trial").count(), page.locator(".trial:visible").count()) == (3000, 12)


def test_it_reads_without_javascript(open_page):
    setup(1, prompt=HOSTILE)
    with StandIn(reader) as server:
        run(server)
    page = open_page(invoke("view", "--lang", "zh-CN").split()[-1], java_script_enabled=False)
    page.click(ROWS)
    assert page.inner_text(".prompt") == HOSTILE


@pytest.fixture(scope="module")
def ablations_page(tmp_path_factory):
    sections = {**ablation.SECTIONS, "History": f"{HOSTILE} {ablation.FILLER}"}
    with chdir(tmp_path_factory.mktemp("ablation")), StandIn(ablation.reader) as server:
        html = invoke(*ablation.small_setup(sections), *server.flags(), "--format", "html")
        address = invoke("view").split()[-1]
        assert Path(f"{DB}.html").read_text("utf-8").strip() == html.strip()
        return address


@pytest.mark.parametrize("options", [{}, PHONE])
def test_the_ablations_page_shades_the_skills_own_text(options, ablations_page, open_page):
    page = open_page(ablations_page, **options)
    named = page.locator(".s-lead p", has_text="Shown to be needed: Tags, Branches.").bounding_box()
    assert named["y"] + named["height"] <= page.viewport_size["height"]
    assert (
        page.locator(".s-tasks").bounding_box()["y"] < page.locator(".shaded").bounding_box()["y"]
    )
    assert "heliotrope" in page.locator(".shaded .good pre").first.inner_text()
    assert ablation.HARM in page.inner_text(".shaded .bad pre")
    assert HOSTILE in page.locator(".shaded .plain pre").first.inner_text()
    shades = "all => all.map(one => getComputedStyle(one).backgroundColor)"
    assert len(set(page.locator(".shaded pre").evaluate_all(shades))) == 3
    assert page.locator("body script, img[onerror]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
