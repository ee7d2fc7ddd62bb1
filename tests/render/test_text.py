import json
import re
import string
from pathlib import Path

import click
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from tests.render.cards import HOSTILE, edit, hostile, measured, static
from tests.support.cli import cli, unwrapped
from tests.support.files import write
from upliftbench import probe
from upliftbench.render import render
from upliftbench.render.figures import VERDICT_TONES
from upliftbench.render.labels import LANGUAGES, labels
from upliftbench.render.markdown import escape
from upliftbench.render.text import plot, wrap
from upliftbench.render.view import IntervalRow
from upliftbench.spec.card import Card

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_both_languages_have_the_same_labels_and_blanks():
    def blanks(lang):
        return {
            key: {name for _, name, _, _ in string.Formatter().parse(text) if name}
            for key, text in labels(lang).table.items()
            if not key.endswith("_one")
        }

    assert blanks("zh-CN") == blanks("en")


@pytest.mark.parametrize("lang", LANGUAGES)
@pytest.mark.parametrize("width", [60, 80, 100])
@pytest.mark.parametrize("card", [measured(), static(), measured("名" * 90, model="m" * 150)])
def test_no_line_is_wider_than_the_terminal(card, width, lang):
    assert max(map(cell_len, render(card, "text", lang, width=width).splitlines())) <= width


def test_chinese_columns_line_up():
    lines = render(measured(), "text", "zh-CN").splitlines()
    bars = [line for line in lines if "█" in line]
    assert len(bars) == 3
    assert len({cell_len(line.split("█")[0]) for line in bars}) == 1
    header = next(index for index, line in enumerate(lines) if "输入 token" in line)
    assert len({cell_len(line) for line in lines[header : header + 5]}) == 1


@pytest.mark.parametrize("verdict", VERDICT_TONES)
@pytest.mark.parametrize("lang", LANGUAGES)
def test_every_verdict_is_drawn_in_every_format(verdict, lang):
    for format in ("text", "markdown", "html"):
        assert labels(lang)(f"verdict.{verdict}") in render(measured(verdict=verdict), format, lang)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_context_file_is_not_said_to_be_activated(format):
    output = unwrapped(render(measured("uv/AGENTS.md"), format))
    assert "· context file ·" in output and "forced activation" not in output


@pytest.mark.parametrize(
    ("low", "lost", "loss", "how"),
    [
        (-5.0, 0, "5.0", "lower end, rounded"),
        (-12.34, 0, "12.4", "lower end, rounded"),
        (-3.04, 2.04, "5.1", "lower end with the lost trials at their worst, rounded"),
    ],
)
def test_an_edit_says_how_its_largest_loss_follows_from_the_interval(low, lost, loss, how):
    text = unwrapped(render(measured(edit=edit(0, (low, 4), "not-shown-safe", lost_pp=lost))))
    assert "a loss of 5 points or more is still possible" in text
    assert f"could be up to {loss} points" in text and how in text


def test_the_slack_of_a_cost_ratio_is_not_rounded():
    ratio = {"ratio": 1.03, "ci95": (1.022, 1.04), "verdict": "inconclusive"}
    cost = {"unit": "tokens", "vs_placebo": ratio, "vs_baseline": None, "slack": 0.0249}
    assert "of 2.49% or less" in unwrapped(render(measured(cost=cost)))


def test_validation_as_json_cannot_drive_a_terminal_or_a_ci_log():
    grader = {"kind": "exact", "contains": "##[error]\u202e"}
    task = {"id": "a", "prompt": "Go.", "grader": grader, "examples": {"solution": "y"}}
    write(Path(), {"taskset.yaml": json.dumps({"name": "a", "tasks": [task]})})
    output = cli("taskset", "validate", ".", "--format", "json", code=1).out
    assert "##[error]" in str(json.loads(output))
    assert not re.search(r"\u202e|##\[", output)


def test_colour_changes_nothing_else():
    coloured = render(measured(), color=True)
    assert "\x1b[32m" in coloured
    assert click.unstyle(coloured) == render(measured())


@pytest.mark.parametrize("format", ["text", "markdown", "json", "html"])
def test_users_text_cannot_drive_a_terminal_or_a_ci_log(format):
    output = render(hostile(), format)
    assert "alert(1)" in output
    assert not re.search(r"[\x1b\x9b\u202e]|##\[|^\s*::", output, re.MULTILINE)


def test_markup_stays_text_in_markdown():
    def tags(card):
        return re.findall(r"<(/?\w+)", MARKDOWN.render(render(card, "markdown")))

    assert tags(hostile()) == tags(hostile("harmless"))
    assert not re.search(r"@\w|#\d|http://", escape(HOSTILE))


@given(st.text(string.printable[:95], min_size=1).map(lambda text: unwrapped(text)))
@example("2026. A year")
def test_escaped_text_reads_back_the_same(text):
    tokens = MARKDOWN.parse(escape(text))
    assert [token.type for token in tokens[:1]] == (["paragraph_open"] if text else [])
    pieces = [child for token in tokens for child in token.children or ()]
    assert {piece.type for piece in pieces} <= {"text"}
    assert "".join(piece.content for piece in pieces).replace("\u200b", "") == text


def test_our_commands_are_set_as_code():
    for format in ("markdown", "html"):
        assert "<code>upliftbench run</code>" in render(static(), format)


@given(st.text("ab 中文，。", max_size=80), st.integers(4, 30))
def test_wrapping_loses_nothing(text, width):
    lines = wrap(text, width)
    assert max(map(cell_len, lines)) <= width
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_an_interval_just_clear_of_zero_is_drawn_clear_of_it():
    clear, crossing, _ = plot(
        [IntervalRow("", 45, 0.1, 90, ""), IntervalRow("", 45, -0.1, 90, "")], 30
    )
    assert clear.index("│") < clear.index("├")
    assert crossing.index("├") < crossing.index("┼")


def test_findings_are_translated_and_unknown_phrases_stay_in_english():
    write(Path("tags"), {"SKILL.md": "---\nname: Tags\n---\nText."})
    card = probe("tags")
    assert all(
        found.message not in render(card, "markdown", "zh-CN") for found in card.tier0.findings
    )
    assert "请说明技能做什么" in render(card, "markdown", "zh-CN")
    newer = Card.model_validate_json(card.model_dump_json().replace('"finding.', '"later.'))
    assert "Agents choose a skill" in render(newer, "markdown", "zh-CN")
