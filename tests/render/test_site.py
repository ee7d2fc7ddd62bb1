import csv
import json
import posixpath
import re

import pytest

from tests.render.cards import arm, edit, hostile, measured, static, tokens
from tests.support.cli import cli, refusal
from tests.support.files import write
from tests.support.needs import ROOT
from upliftbench.files.cards import read_card
from upliftbench.render.labels import labels
from upliftbench.render.plain import card_json
from upliftbench.render.save import save
from upliftbench.render.site import pages
from upliftbench.render.site.entries import read_entries
from upliftbench.render.site.folder import MANIFEST, stale_files, write_site
from upliftbench.render.site.pages import site_files
from upliftbench.render.site.ranking import standings
from upliftbench.spec.errors import InputError


@pytest.fixture
def entries(tmp_path):
    def saved(*cards):
        write(tmp_path / "results", {f"{i}.json": card_json(card) for i, card in enumerate(cards)})
        return read_entries(tmp_path / "results")

    return saved


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"n_tasks": 29}, "under 30 tasks"),
        ({"repeats": 2}, "under 3 repeats"),
        ({"taskset_locked": False}, "task set not locked"),
        ({"arms": {"treatment": arm(50)}, "verdict": "no-placebo"}, "no placebo arm"),
        ({"arms": {"placebo": arm(0)}, "verdict": "inconclusive"}, "no treatment arm"),
        ({"flags": ["stopped-early"], "ci95": None}, "stopped early"),
        ({"flags": ["partial"]}, "the run is unfinished"),
        ({"flags": ["model-changed"]}, "more than one model answered"),
        ({"verdict": "invalid"}, "the run is invalid"),
        ({"verdict": "not-activated"}, "the skill was never loaded"),
        ({"grade": "C"}, "its judge is unreliable (grade C)"),
        ({"model": None}, "model, harness or task set not recorded"),
    ],
)
def test_a_row_that_is_not_ranked_says_why(entries, fields, reason):
    site = site_files(entries(measured(**fields)))
    assert f"Not ranked: {reason}<" in site["index.html"]
    assert json.loads(site["index.json"])["cards"][0]["tier1"]["rank"] is None


def test_skills_that_were_saved_one_by_one_share_their_repositorys_page(entries):
    cards = []
    for name, fields in (("alpha", {}), ("beta", {"edit": edit(-9, (-15, -3), "worse")})):
        skill = {"name": name, "path": ".", "tokens": tokens()}
        probed = static(name, repository="https://github.com/me/kit", skills=[skill])
        cards.append(probed.model_copy(update={"tier1": measured(name, **fields).tier1}))
    site = site_files(entries(*cards))
    page = site["packages/me--kit.html"]
    assert "<h1>me/kit</h1>" in page and "The whole package" not in page
    alpha, beta = page.split('id="skill=')[1:]
    assert ("Worse" in alpha, "Worse" in beta) == (False, True)
    assert site["index.html"].count('href="packages/me--kit.html"') == 2


def test_the_site_shows_the_same_facts_if_every_verdict_has_one_name(entries, monkeypatch):
    table = labels("en").table
    for key in table:
        if key.startswith(("verdict.", "standing.")):
            monkeypatch.setitem(table, key, "Same")
    worse = edit(-9, (-15, -3), "worse")
    card = measured(verdict="inconclusive", verdict_these_tasks="helps", n_tasks=5, edit=worse)
    page = site_files(entries(card))["packages/house-rules.html"]
    assert "The score changed by −9.0 points" in page and "On exactly these tasks: same" in page


def test_rows_are_ranked_only_against_the_same_setting(entries):
    others = [
        {"model": "other"},
        {"harness": "codex"},
        {"activation": "auto"},
        {"taskset_digest": "ef"},
        {"grade": "B"},
        {"grade": "B", "flags": ["judge-uncalibrated"]},
        {"grade": "B", "judge": {"models": ["strict"]}},
    ]
    same = [measured("low", 5), measured("tie-1", 20), measured("tie-2", 20)]
    ranked, *_ = standings(entries(*same, *(measured("alone", 50, **fields) for fields in others)))
    tables = [[(row.entry.card.package.name, row.rank) for row in table] for table in ranked]
    assert tables == [[("tie-1", 1), ("tie-2", 1), ("low", 3)], *[[("alone", 1)]] * len(others)]


def test_grades_share_no_table_among_the_unranked_either(entries):
    _, unranked, _ = standings(entries(*(measured(grade=grade, repeats=1) for grade in "ABCA")))
    assert [[row.run.grade for row in table] for table in unranked] == [["A", "A"], ["B"], ["C"]]


def test_a_table_is_called_one_of_context_files_only_if_it_holds_no_skill(entries):
    context = measured("uv/AGENTS.md", 40)
    assert "· context file ·" in site_files(entries(context))["index.html"]
    assert "· forced activation ·" in site_files(entries(context, measured()))["index.html"]


def test_the_download_of_a_format_1_card_is_still_known_as_one(entries):
    old = read_card(ROOT / "tests/compatibility/format-1/card.json")
    assert "verdict_without_capped" not in site_files(entries(old))["cards/0.json"]


def test_a_probe_that_did_not_run_is_no_all_clear(entries):
    page = site_files(entries(static(probes=["static-cost"], findings=[])))["index.html"]
    assert 'data-label="Errors"><span>–<' in page


def test_every_link_is_relative_and_leads_to_a_file(entries):
    site = site_files(entries(measured(), static(), hostile()))
    assert not any("own words" in text for text in site.values())
    links = [
        posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
        for name, text in site.items()
        for link in re.findall(r'<\w+ [^>]*(?:href|src)="(?!#|data:|https://github)([^"]*)"', text)
    ]
    assert len(links) > 50
    assert {link.partition("#")[0] for link in links} <= set(site)


@pytest.mark.slow
def test_the_same_results_give_the_same_bytes(tmp_path, entries, monkeypatch):
    saved = entries(measured(), measured("b", repeats=1), static(), hostile())
    for seed in "12":
        cli("site", "--out", seed, env={"PYTHONHASHSEED": seed, "TZ": f"UTC+{seed}"}, process=True)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    monkeypatch.setattr(pages, "MANY_CARDS", 1)
    assert stale_files(site_files(saved), tmp_path / "1") == []


def test_a_rebuild_removes_its_own_stale_files_and_no_others(tmp_path, entries):
    both, out = entries(measured(), static()), write(tmp_path / "site", {"CNAME": "a.test"})
    write_site(site_files(both), out)
    write(tmp_path, {"site/cards/mine.html": "mine", "outside.txt": "mine"})
    with (out / MANIFEST).open("a") as listing:
        listing.write(f"../outside.txt\n{tmp_path}/outside.txt\n")
    fewer = site_files(both[:1])
    assert "cards/1.html" in stale_files(fewer, out)
    write_site(fewer, out)
    assert set(contents(out)) == {*fewer, MANIFEST, "CNAME", "cards/mine.html"}
    assert (tmp_path / "outside.txt").exists()
    assert stale_files(fewer, out) == []


def test_other_peoples_files_are_never_overwritten(tmp_path, entries):
    both = entries(measured(), static())
    docs = write(tmp_path / "docs", {"index.html": "mine"})
    assert "not a site that UpliftBench built" in refusal("site", "--out", docs)
    write_site(site_files(both[:1]), tmp_path / "site")
    write(tmp_path / "site", {"cards/1.html": "mine"})
    with pytest.raises(InputError, match=r"1\.html: was not written by UpliftBench"):
        write_site(site_files(both), tmp_path / "site")
    (tmp_path / "site/assets").rename(tmp_path / "elsewhere")
    (tmp_path / "site/assets").symlink_to(docs)
    with pytest.raises(InputError, match="symlink"):
        write_site(site_files(both[:1]), tmp_path / "site")
    assert contents(docs) == {"index.html": b"mine"}


def test_a_malformed_card_is_named_with_its_fault(tmp_path):
    save(static(), None, tmp_path / "results")
    write(tmp_path / "results", {"bad.json": card_json(measured()).replace('"helps"', '"great"')})
    assert re.search(r"bad\.json:\d+: tier1\.verdict: ", refusal("site"))
    assert not (tmp_path / "site").exists()


def test_any_file_name_gets_a_safe_page_of_its_own(tmp_path):
    names = ["a-b", "a b", "A-B!", "sub/a-b", '"><x #?', "技能", "con", "a--b"]
    write(tmp_path, {f"{name}.json": card_json(static()) for name in names})
    write(tmp_path, {"sub/summary.json": '{"kappa": 1}', "a.badge.shields.json": "{}"})
    given = {entry.name for entry in read_entries(tmp_path)}
    assert len(given) == len(names)
    assert {"a-b", "a--b"} <= given
    assert all(re.fullmatch(r"[a-z0-9_-]+", name) and name != "con" for name in given)


def test_a_published_csv_holds_no_formula(tmp_path, entries):
    rows = "task,arm,repeat,score\n=1+1,placebo,1,0\n=1+1,treatment,1,1\n"
    write(tmp_path / "results", {"0.csv": rows})
    published = site_files(entries(measured()))["cards/0.csv"]
    assert [row[0] for row in csv.reader(published.splitlines())] == ["task", "'=1+1", "'=1+1"]
