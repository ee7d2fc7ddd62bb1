"""Our own site, served under a sub-path as Pages serves it, and used as a visitor uses it."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from urllib.parse import urldefrag, urljoin
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.needs import ROOT, program
from upliftbench.files.documents import read_document
from upliftbench.render.site.entries import read_entries
from upliftbench.render.site.folder import write_site
from upliftbench.render.site.pages import site_files

pytestmark = pytest.mark.system

PHONE = {"viewport": {"width": 390, "height": 720}}
ROWS = "tbody tr:visible .c-name a"
OBSIDIAN = "cards/obsidian-markdown--obsidian-markdown--smollm3-3b--builtin--forced.html"


@pytest.fixture(scope="module")
def site_folder(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("pages") / "project").symlink_to(ROOT / "site")
    return folder


def texts(page, selector=ROWS):
    return page.locator(selector).all_inner_texts()


def test_every_link_and_badge_leads_somewhere_within_the_sub_path(site):
    opener, found, waiting, anchors = build_opener(ProxyHandler({})), {}, [site], set()
    while waiting:
        if (url := waiting.pop()) in found:
            continue
        assert url.startswith(site)
        with opener.open(url) as reply:
            text = found[url] = reply.read().decode()
        links = re.findall(r'(?:href|src)="([^"]*)"', text) if "<html" in text else []
        links += [site + path for path in re.findall(r"SITE_URL/([^)]*)", text) if links]
        for link in (urljoin(url, unescape(x)) for x in links):
            if not link.startswith(("https://", "data:")):
                anchors.add(target := urldefrag(link))
                waiting.append(target.url)
    assert not [(url, name) for url, name in anchors if name and f'id="{name}"' not in found[url]]
    files = {
        path.relative_to(ROOT / "site").as_posix() for path in (ROOT / "site").rglob("[!.]*.*")
    }
    assert files == {url.removeprefix(site) for url in found} - {""}


def test_the_address_holds_the_view_across_browsers_reloads_and_languages(visit):
    page = visit()
    everything = texts(page)
    page.fill("#search", "opus")
    page.select_option("#verdict", "inconclusive")
    page.locator("#elsewhere button", has_text="Cost against placebo").click()
    view = texts(page)
    assert 2 < len(view) < len(everything)
    assert view != [name for name in everything if name in view]
    assert texts(visit(page.evaluate("location.href"))) == view
    page.reload()
    assert texts(page) == view
    page.click("a.language")
    page.wait_for_load_state()
    assert ("zh-CN" in page.url, texts(page), page.input_value("#search")) == (True, view, "opus")


ANTHROPIC = "https://github.com/anthropics/skills"


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("brainstorming", ["brainstorming"]),
        (f"{ANTHROPIC}/tree/main/skills/pdf", ["pdf"]),
        (f"{ANTHROPIC}/blob/main/skills/pdf/SKILL.md?plain=1", ["pdf"]),
        (f"{ANTHROPIC}/tree/main/skills/brand-guidelines", ["brand-guidelines"] * 2),
        ("github.com/dotnet/skills/tree/main/plugins/a/skills/dump-collect", ["dump-collect"]),
        (f"{ANTHROPIC}/tree/main/skills/no-such-skill", []),
        ("https://github.com/anthropics/skill", []),
        ("github.com/kepano/obsidian-skills/tree/main/a-new-skill", []),
        ("github.com/JuliusBrussee/caveman/tree/main/plugins/caveman/skills/compress", []),
    ],
)
def test_a_search_for_a_skill_finds_its_own_figures_or_says_how_to_measure_it(
    typed, found, visit, screen
):
    page = visit(**screen)
    page.fill("#search", typed)
    assert texts(page) == found
    assert page.is_visible("#no-match:has-text('upliftbench run')") == (not found)
    if found == ["pdf"]:
        card = json.loads((ROOT / "results/anthropic-agent-skills.json").read_text("utf-8"))
        (pdf,) = [skill for skill in card["tier0"]["skills"] if skill["name"] == "pdf"]
        figures = texts(page, "tbody tr:visible :is(.c-pill, .c-number)")
        assert figures == ["Not measured", *(f"{n:,}" for n in pdf["tokens"].values())]


@pytest.mark.parametrize(
    "typed",
    [
        "https://github.com/obra/superpowers/tree/main/skills",
        "git@github.com:obra/superpowers.git",
        "https://github.com/obra/superpowers?tab=readme-ov-file",
        "https://github.com/obra/superpowers/#readme",
    ],
)
def test_a_repositorys_address_finds_its_package_and_its_measurement(typed, visit, screen):
    page = visit(**screen)
    page.fill("#search", typed)
    assert texts(page, f":is(#elsewhere, #cost) {ROWS}") == ["superpowers"] * 2
    assert "brainstorming" in texts(page, f"#skills {ROWS}")


def test_a_models_version_matches_no_figure(visit, screen):
    page = visit(**screen)
    page.fill("#search", "opus 5.5")
    rows = texts(page, "tbody tr:visible .c-name")
    assert len(rows) == 9 and all("claude-opus-5-5" in row for row in rows)


def test_one_page_has_a_packages_measurement_its_costs_and_what_it_may_do(screen, visit):
    page = visit(**screen)
    page.click("#cost a:text-is('superpowers')")
    assert "claude-opus-5-5" in page.inner_text("#measured")
    assert "SessionStart" in page.inner_text("#may-do")
    assert "On load" in page.inner_text("[id='skill=brainstorming']")
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    address = page.url
    page.click("#measured a")
    page.click(".title a:text('All about')")
    assert page.url == address


def test_a_skills_place_has_its_verdict_both_costs_and_what_was_left_out(visit, screen):
    page = visit(**screen)
    row = page.locator("#ranked tr", has_text="obsidian-markdown")
    assert "Left out: references" in row.inner_text() and "against no skill" in row.inner_text()
    page.fill("#search", "obsidian-markdown")
    page.click(f"#skills {ROWS}")
    place = page.inner_text(".skill:target")
    assert all(x in place for x in ("Helps", "against placebo", "against baseline", "Left out"))
    assert page.inner_text(".skill:target dd >> nth=2") != "0"
    assert "Left out with --exclude" in visit(OBSIDIAN, **screen).inner_text(".s-cost")


def test_after_going_back_the_page_agrees_with_its_address(visit, screen):
    page = visit(**screen)
    everything = texts(page)
    page.click(".tools a[href='#cost']")
    page.click("#cost button:text-is('Skills')")
    page.fill("#search", "skills")
    filtered = texts(page)
    page.click(f"#cost {ROWS}")
    page.go_back()
    page.wait_for_function("document.getElementById('search').value === 'skills'")
    assert texts(page) == filtered != everything
    page.go_back()
    page.wait_for_function("!document.getElementById('showing').textContent")
    assert (page.evaluate("location.search"), page.input_value("#search")) == ("", "")
    assert texts(page) == everything


def test_a_row_says_why_its_figure_is_not_the_reported_one(visit, screen):
    row = visit(**screen).locator("#elsewhere tr", has_text="Supabase").first
    assert "better of two attempts" in row.inner_text()


@pytest.mark.parametrize("card", ["skill-placebo-compound", "supabase-evals-moon", "obsidian-m"])
@pytest.mark.parametrize("width", [375, 1280])
def test_a_small_screen_opens_on_the_verdict_and_no_card_advises_the_author(card, width, visit):
    name = next((ROOT / "site/cards").glob(f"*{card}*.html")).name
    page = visit(f"cards/{name}", viewport={"width": width, "height": 553})
    box = page.locator(".s-verdict .says").bounding_box()
    assert box["y"] + box["height"] <= 553
    assert "What next" not in page.inner_text("main")


@pytest.mark.parametrize("missing", [None, "badges/superpowers.svg", "cards/superpowers.html"])
def test_the_workflow_fails_if_the_deployed_site_lacks_a_link_or_badge(
    missing, site, site_folder, tmp_path
):
    program("wget")
    shutil.copy(ROOT / "results/superpowers.json", tmp_path)
    files = site_files(read_entries(tmp_path))
    write_site(files, folder := site_folder.parent / tmp_path.name)
    if missing:
        (folder / missing).unlink()
    workflow = read_document(ROOT / ".github/workflows/pages.yml").data
    env = {"SITE": urljoin(site, f"../{folder.name}/"), "RUNNER_TEMP": str(tmp_path), "TRIES": "1"}
    done = subprocess.run(
        ["bash", "-ec", workflow["jobs"]["deploy"]["steps"][-1]["run"]],
        env=os.environ | env | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode != 0) == bool(missing), done.stderr
    assert (missing or "zh-CN/packages/obra--superpowers.html") in done.stderr


def test_chinese_cards_give_their_findings_and_caveats_in_chinese():
    pages = list((ROOT / "site/zh-CN/cards").iterdir())
    items = r"<li>.*?<span>(.*?)</span></li>"
    lists = r'<section class="panel s-(?:findings|flags|uninstall)">.*?</section>'
    found = [
        item
        for page in pages
        for section in re.findall(lists, page.read_text("utf-8"), re.DOTALL)
        for item in re.findall(items, section)
    ]
    assert len(found) > len(pages)
    assert [item for item in found if not re.search("[一-鿿]", item)] == []


@pytest.mark.parametrize("path", ["", "zh-CN/"])
def test_a_phones_first_screen_shows_a_result(path, visit):
    box = visit(path, **PHONE).locator(".c-plot + td").first.bounding_box()
    assert box["y"] + box["height"] <= 720


@pytest.mark.parametrize("folder", ["", "zh-CN/"])
def test_no_figure_is_cut_on_a_phone(folder, visit, site):
    page = visit(**PHONE)
    cut = (
        "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.className)"
    )
    cards = ("superpowers", "skill-placebo-ponytail", "support-replies--probes--smollm3-3b")
    paths = [next((ROOT / "site/cards").glob(f"*{name}*.html")).name for name in cards]
    for path in ("index.html", OBSIDIAN, *(f"cards/{name}" for name in paths)):
        page.goto(site + folder + path)
        assert page.locator("html, .scroll, .board").evaluate_all(cut) == [], path


def test_demos_say_so_and_come_last_and_a_lone_row_has_no_rank(visit):
    page = visit()
    tags = ["Demo" in heading for heading in texts(page, "#ranked h3")]
    assert tags == sorted(tags) and not tags[0] and tags[-1]
    for board in page.locator("#ranked .board").all():
        assert board.locator("th.c-rank").count() == (board.locator("tbody tr").count() > 1)
    page.locator("#ranked .c-name a").last.click()
    assert "invented" in page.inner_text(".s-verdict")


def test_results_from_elsewhere_stand_apart_with_their_credit(visit):
    page = visit()
    assert "ponytail" in texts(page, f"#elsewhere {ROWS}")
    assert "ponytail" not in texts(page, f":is(#ranked, #unranked) {ROWS}")
    page.click("#elsewhere a:text-is('ponytail')")
    credit = page.inner_text(".s-published")
    assert all(x in credit for x in ("We did not run", "MIT", "f0756ae8", "0.88× [0.76, 0.97]"))
    assert "model-transcribed" in page.inner_text(".s-flags")


def test_checks_that_never_ran_show_no_zero(visit):
    row = visit().locator("#cost tr", has_text="support-replies")
    assert texts(row, "[data-label=Errors], [data-label=Warnings]") == ["–", "–"]


def test_the_guide_defines_the_words_and_the_table_uses_the_cards(visit):
    guide = visit("guide.html").inner_text("main")
    assert all(word in guide for word in ("Agent Skill", "Tier 1", "forced", "Capped"))
    columns = texts(visit(), "#ranked .board:first-of-type th.c-number")
    labels = texts(visit(OBSIDIAN), ".s-verdict dt")
    assert set(columns) - set(labels) == {"Placebo → treatment"}


def test_a_card_lists_its_tasks_once_links_to_them_and_gives_its_files(visit):
    page = visit(OBSIDIAN, permissions=["clipboard-read", "clipboard-write"])
    assert page.inner_text("main").count("show-picture") == 1
    assert max(one.bounding_box()["height"] for one in page.locator(".panel").all()) < 800
    link = page.get_attribute(".title a:text('Read the tasks')", "href")
    assert (ROOT / link.partition("/tree/main/")[2] / "taskset.yaml").is_file()
    with page.expect_download() as download:
        page.click(".title a:text('JSON')")
    assert json.loads(download.value.path().read_bytes())["package"]["name"] == "obsidian-markdown"
    page.click("#copy")
    page.wait_for_selector("#copy:text('Copied')")
    assert page.evaluate("navigator.clipboard.readText()").endswith(f".svg)]({page.url})")


def test_a_probes_card_leads_with_its_probes(visit):
    page = visit("cards/support-replies--probes--smollm3-3b.html")
    assert "probes flagged" in page.locator(".sections > *").first.inner_text()
