import json
from xml.etree import ElementTree

import pytest

from tests.render.cards import hostile, measured, static
from tests.support.cli import cli, refusal
from upliftbench.files.cards import read_card
from upliftbench.render.badge import COLORS, badge_of
from upliftbench.render.figures import VERDICT_TONES
from upliftbench.render.save import save
from upliftbench.spec.card import Card


@pytest.mark.parametrize("verdict", VERDICT_TONES)
def test_only_helps_is_green(verdict):
    svg = badge_of(measured(verdict=verdict)).svg()
    assert (COLORS["good"] in svg) == (verdict == "helps")


def test_a_few_tasks_get_the_interval_for_tasks_like_these():
    card = measured("a", 30, 40, "inconclusive", n_tasks=7, verdict_these_tasks="helps")
    badge = badge_of(card)
    assert badge.message == "+30.0 pp [−10.0, +70.0] · inconclusive · N=7"
    assert badge.color == COLORS["plain"]


def test_an_early_stop_is_labelled_and_not_green():
    stop = {"ci95": None, "flags": ["stopped-early"], "verdict_these_tasks": "helps"}
    badge = badge_of(measured(verdict="inconclusive", **stop))
    assert badge.message == "+36.0 pp [+30.0, +42.0] · helps on these tasks · N=30 · stopped early"
    assert badge.color == COLORS["plain"]


def test_no_uplift_is_shown_where_none_was_measured():
    assert badge_of(measured(verdict="invalid")).message == "invalid · N=30"
    raw = badge_of(measured(verdict="no-placebo", uplift_pp=None, ci95=None))
    assert raw.message == "no placebo · raw gain +34.0 pp [+22.0, +46.0] · N=30"


def test_a_static_card_shows_token_cost():
    assert badge_of(static(count=1)).text == "skill tokens: 30 always · 800 on load"
    assert badge_of(static(count=3)).text == "skill tokens: 90 always · up to 1,000 on load"


def test_the_command_writes_svg_and_endpoint_and_prints_the_line(tmp_path):
    source, _ = save(hostile(), None, tmp_path)
    source = source.rename("card.json")
    done = cli("badge", source, "--out", "card.svg", "--link", "https://a.test/b (1)")
    assert done.out == "[![UpliftBench: uplift](card.svg)](https://a.test/b%20%281%29)\n"
    message = "+36.0 pp [+24.0, +48.0] · helps · N=30"
    assert ElementTree.parse("card.svg").getroot().get("aria-label") == f"uplift: {message}"
    endpoint = json.loads((tmp_path / "card.shields.json").read_bytes())
    assert endpoint == {
        "schemaVersion": 1,
        "label": "uplift",
        "message": message,
        "color": "1a7f37",
    }
    assert ".svg" in refusal("badge", source, "--out", source)
    assert read_card(source).tier1


@pytest.mark.parametrize("name", ["../../x", "/etc/x", "CON", "技能", "a" * 500, "a\\..\\b"])
def test_a_name_cannot_steer_where_a_card_is_saved(tmp_path, name):
    paths = save(measured(name, model=name, taskset=name), "task\n", tmp_path / "results")
    assert [path.name.partition(".")[2] for path in paths] == ["json", "csv", "badge.svg"]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(paths)
    assert {path.resolve().parent for path in paths} == {tmp_path / "results"}


def test_saving_replaces_only_the_same_package_and_setting(tmp_path):
    first = save(static("a b"), None, tmp_path)
    assert save(static("a b", count=1), None, tmp_path) == first
    assert not set(save(static("A/B"), None, tmp_path)) & set(first)
    assert "own words" not in first[0].read_text("utf-8")


def test_a_probes_card_is_kept_for_each_model_and_quotes_no_rule(tmp_path):
    def probed(model):
        rule = {"file": "SKILL.md", "line": 3, "text": "Their rule.", "reason": "no-tasks"}
        result = {"status": "pass", "model": model, "rules": [], "untested": [rule]}
        return Card(package={"name": "kit"}, probes={"constraint-following": result})

    paths = [save(card, None, tmp_path)[0] for card in (static("kit"), probed("a"), probed("b"))]
    assert [path.stem for path in paths] == ["kit", "kit--probes--a", "kit--probes--b"]
    assert "Their rule" not in paths[1].read_text("utf-8")
    assert '"line": 3' in paths[1].read_text("utf-8")
