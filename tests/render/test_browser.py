"""The site and the HTML card in Chromium, served from a sub-path on loopback."""

import pytest

from tests.render.cards import HOSTILE, edit, hostile, measured, static, task
from upliftbench.render import render
from upliftbench.render.save import save
from upliftbench.render.site.entries import read_entries
from upliftbench.render.site.folder import write_site
from upliftbench.render.site.pages import site_files
from upliftbench.spec.protocol import ARMS
from upliftbench.spec.reports import SeenTrial, TaskTrials
from upliftbench.spec.transcript import Message, ToolCall

pytestmark = pytest.mark.system

ABILITIES = [
    {"kind": kind, "what": what, "owner": "toolbox", "file": "plugin.json"}
    for kind, what in (("grant", "Bash(git push *)"), ("hook", "SessionStart: sh"))
]
NAMES = "#ranked .board:first-of-type tbody tr:visible a"


def hostile_page():
    call = ToolCall(id="1", name=HOSTILE, arguments=f"</pre>{HOSTILE}")
    steps = (Message(role="assistant", text=HOSTILE, tool_calls=(call,)),)
    seen = SeenTrial("1", 1, "graded", 0, HOSTILE, HOSTILE, steps, HOSTILE, HOSTILE)
    trials = TaskTrials(HOSTILE, HOSTILE, 0, (), {}, {arm: [seen] for arm in ARMS})
    return render(hostile(), "html", task=trials)


@pytest.fixture(scope="module")
def site_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    cards = [
        measured("beta", 9, 12, "inconclusive"),
        measured("alpha", -14, 9, "hurts"),
        measured("gamma", 36),
        measured("small", n_tasks=5, model="other-model"),
        static("toolbox", 12, abilities=ABILITIES),
        static("kit", 2, abilities=[]),
        hostile(),
    ]
    for card in cards:
        save(card, None, root / "results")
    write_site(site_files(read_entries(root / "results")), root / "project")
    (root / "project/alone.html").write_text(hostile_page(), "utf-8")
    return root / "project"


def names(page, selector=NAMES):
    return page.locator(selector).all_inner_texts()


def test_columns_sort_by_value_with_mouse_and_keyboard(visit):
    page = visit()
    assert names(page) == ["gamma", "beta", "alpha"]
    page.locator("#ranked button", has_text="Skill").first.click()
    assert names(page) == ["alpha", "beta", "gamma"]
    page.locator("#ranked button", has_text="Uplift").first.press("Enter")
    assert names(page) == ["gamma", "beta", "alpha"]
    page.keyboard.press("Space")
    assert names(page) == ["alpha", "beta", "gamma"]
    assert names(page, "#ranked [aria-sort=ascending] button") == ["Uplift, points"]
    page.locator("#cost button", has_text="Skills").click()
    assert names(page, "#cost tbody a")[:2] == ["toolbox", "kit"]  # 12 before 2


def test_filters_narrow_every_table(visit):
    page, rows = visit(), "tbody tr:visible a"
    page.fill("#search", "OTHER-model")
    assert names(page, rows) == ["small"]
    assert not page.is_visible("#ranked")
    page.fill("#search", "tiny-1")  # named only above its table
    page.select_option("#verdict", "hurts")
    assert names(page, rows) == ["alpha"]
    assert page.inner_text("#showing") == "1 of 23 rows"
    page.fill("#search", "nothing like it")
    assert page.is_visible("#no-match")


def test_the_language_switch_stays_on_the_page(visit, site):
    page = visit()
    page.click("text=gamma")
    english = page.url
    page.click("a.language")
    page.wait_for_load_state()
    assert (page.inner_text("h1"), page.inner_text(".headline")) == ("gamma", "有帮助")
    assert page.get_attribute("html", "lang") == "zh-CN"
    assert page.inner_text("#paste").endswith(f".svg)]({page.url})")
    assert page.evaluate("document.querySelector('.s-badge img').naturalWidth") > 100
    page.click("a.language")
    assert page.url == english


def test_it_reads_without_javascript(visit):
    page = visit(java_script_enabled=False)
    assert names(page) == ["gamma", "beta", "alpha"]
    assert not page.is_visible("#search")


def test_the_plot_puts_each_interval_on_its_side_of_zero(visit):
    sides = visit().evaluate("""() => [...document.querySelectorAll("#ranked .plot")].map(plot => {
      const [zero, range] = [".zero", ".range"].map(mark => plot.querySelector(mark).getBBox());
      return [range.x > zero.x, range.x + range.width > zero.x];
    })""")
    assert sides[:3] == [[True, True], [False, True], [False, False]]


def test_markup_stays_text_and_a_dark_phone_needs_no_sideways_scroll(visit, site):
    page = visit(viewport={"width": 360, "height": 700}, color_scheme="dark", bypass_csp=True)
    card = page.get_attribute("#cost a:has-text('<script>')", "href")
    for path in ("index.html", "zh-CN/index.html", card, "guide.html", "alone.html"):
        page.goto(site + path)
        assert page.locator("body script, img[onerror]").count() == 0
        assert ("<script>alert(1)</script>" in page.inner_text("main")) == (path != "guide.html")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(13, 16, 22)"


def test_the_lone_card_asks_for_nothing_and_sets_trials_side_by_side(visit):
    page = visit("alone.html")
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    boxes = [arm.bounding_box() for arm in page.locator(".arms article").all()]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes})) == (3, 1)


def test_a_package_shows_what_it_may_do_or_that_it_declares_nothing(visit, screen):
    page = visit(**screen)
    assert page.inner_text("#cost tr:has(a:text-is('kit')) .c-text") == "none declared"
    shown = page.inner_text("#cost tr:has(a:text-is('toolbox')) .c-text")
    assert "grants\u00a01" in shown and "hooks\u00a01" in shown
    page.click("#cost a:text-is('toolbox')")
    assert all(one["what"] in page.inner_text("#may-do") for one in ABILITIES)


def test_the_card_of_an_edit_lists_the_broken_task_first(open_page, screen, tmp_path):
    tasks = [task(f"fine-{n}", 0, 0, 100) for n in range(20)] + [task("broken", 0, 0, 0)]
    for one in tasks:
        one["mean_pct"]["HEAD"] = 100
    card = measured(tasks=tasks, edit=edit(-5, (-9, -1), "worse", broken=["broken"]))
    (path := tmp_path / "card.html").write_text(render(card, "html"), "utf-8")
    page = open_page(path.as_uri(), **screen)
    assert names(page, ".s-tasks tbody th")[:2] == ["broken", "fine-0"]
