import json

import pytest

from tests.analysis.runs import card, lose, saved, trials
from tests.render.cards import HOSTILE
from tests.support.cli import cli, refusal
from upliftbench.analysis.compare import compare, side_by_side
from upliftbench.render.comparison import render_comparison
from upliftbench.spec.errors import InputError


def version(*passes):
    return trials(3, placebo=[0] * len(passes), treatment=passes)


GOOD, BROKEN = version(*[3] * 30), version(*[0] * 6, *[3] * 24)


@pytest.mark.parametrize(
    ("old", "new", "margin", "verdict"),
    [
        (GOOD, GOOD, 5, "safe"),
        (GOOD, BROKEN, 5, "worse"),
        (GOOD, BROKEN, 40, "safe"),
        (BROKEN, GOOD, 5, "better"),
        (version(3, 3), version(3, 3), 5, "not-shown-safe"),
        (GOOD, lose(GOOD, "treatment", 6), 5, "not-shown-safe"),
    ],
)
def test_the_gates_verdicts(old, new, margin, verdict):
    assert compare(card(old), card(new), margin).verdict == verdict


@pytest.mark.parametrize(
    "unlike",
    [
        {"model": "other"},
        {"harness": "codex"},
        {"taskset_digest": "cd" * 32},
        {"flags": ("partial",)},
        {"flags": ("stopped-early",)},
    ],
)
def test_unlike_or_unfinished_runs_get_no_verdict(unlike):
    change = compare(card(GOOD), card(GOOD, **unlike))
    assert change.verdict is None and len(change.mismatches) + len(change.unfit) == 1


def test_only_shared_tasks_count_and_without_a_digest_others_are_a_mismatch():
    change = compare(card(BROKEN, taskset_digest=None), card(version(*[3] * 12)))
    assert (change.n_tasks, change.only_old, change.difference_pp) == (12, 18, 50)
    assert [mismatch.setting for mismatch in change.mismatches] == ["taskset"]


def test_the_command_gates_and_names_the_flipped_tasks(tmp_path):
    old, new = saved(tmp_path / "old.json", GOOD), saved(tmp_path / "new.json", BROKEN)
    done = cli("compare", old, new, "--fail-on", "worse", "--format", "json", code=1)
    change = json.loads(done.out)
    assert change["difference_pp"] == -20
    assert [flip["task"] for flip in change["flipped"]] == [f"t00{i}" for i in range(6)]


def test_the_command_refuses_to_gate_across_models(tmp_path):
    old, new = saved(tmp_path / "a.json", GOOD), saved(tmp_path / "b.json", GOOD, model="big")
    assert "model differs: m → big" in refusal("compare", old, new, "--fail-on", "not-shown-safe")


def test_a_table_takes_away_a_verdict_that_one_of_many_could_have_by_chance():
    narrow = version(*[3] * 4, *[0] * 26)
    cards = [card(narrow, model=f"m{index}") for index in range(7)] + [card(GOOD, model="big")]
    assert cards[0].tier1.verdict == "helps"
    rows = side_by_side(cards).rows
    assert [(row.label, row.verdict) for row in rows[-2:]] == [
        ("m6", "inconclusive"),
        ("big", "helps"),
    ]


def test_grades_never_share_a_table():
    with pytest.raises(InputError, match="grades A and B"):
        side_by_side([card(GOOD, grade="A"), card(GOOD, grade="B")])


@pytest.mark.parametrize("format", ["markdown", "html"])
@pytest.mark.parametrize("lang", ["en", "zh-CN"])
def test_users_text_stays_text(format, lang):
    cards = [card(GOOD), card(BROKEN, model=HOSTILE, caveats=(HOSTILE,))]
    for value in (compare(*cards), side_by_side(cards)):
        text = render_comparison(value, format, lang)
        prose = "".join(text.split("```")[::2])
        assert "alert(1)" in prose and "<script>alert" not in prose
