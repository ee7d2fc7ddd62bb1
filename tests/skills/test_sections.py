"""Where a body is cut, and that nothing is lost in the cutting."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cli import cli
from tests.support.files import write_skill
from upliftbench import probe
from upliftbench.skills.read import parse_skill
from upliftbench.skills.sections import MOST_SECTIONS, joined, sections_of
from upliftbench.spec.tree import File

HEAD = "---\nname: notes\ndescription: Writes notes.\n---\n\n"
BODY = (
    "# Notes\n\nIntro.\n\n## Tags\n\n### Names\n\nUse v1.\n\n```sh\n# no heading\n```\n\n"
    "### Dates\n\nUse ISO.\n\nLinks\n-----\n\nUse full links."
)


def cut(body):
    return sections_of(parse_skill({"SKILL.md": File((HEAD + body).encode())}, "notes"))


def test_a_body_is_cut_at_its_headings_and_not_in_code():
    found = [(one.heading, one.line) for one in cut(BODY)]
    assert found == [("Notes", 6), ("Names", 10), ("Dates", 20), ("Links", 24)]
    assert [(one.heading, one.line) for one in cut(BODY.replace("\n", "\r\n"))] == found


def test_a_body_with_few_headings_is_cut_by_paragraph_and_item():
    body = "# Rules\n\nFirst:\n\n```\na\n\nb\n```\n\n- One\n  - Inner\n- Two\n\nLast."
    assert [one.text.strip() for one in cut(body)][1:] == ["- One\n  - Inner", "- Two", "Last."]


@pytest.mark.parametrize(
    "steps",
    [
        "1. Tag.\n2. Build.\n3. Ship.",
        "1. Tag.\n1. Build.\n1. Ship.",
        "1) Tag.\n\n```\ngit tag\n```\n\nIt may take a while.\n\n2) Ship.",
        "**Step 1:** Tag.\n\n**Step 2:** Ship.",
        "第1步：打标签。\n\n第2步：发布。",
    ],
)
def test_a_numbered_procedure_is_one_section_with_its_lead_in(steps):
    procedure = f"To release:\n\n{steps}"
    body = f"Be brief.\n\n{procedure}\n\nBe kind.\n\nBe clear."
    assert [one.text.strip() for one in cut(body)] == [
        "Be brief.",
        procedure,
        "Be kind.",
        "Be clear.",
    ]


def test_steps_under_headings_are_marked_as_one_procedure():
    headings = ["## Aim", "## Step 1: Tag", "### Names", "## Step 2: Ship", "### Hosts", "## End"]
    sections = cut("\n\n".join(f"{heading}\n\nText." for heading in headings))
    assert [one.continues for one in sections] == [False, False, True, True, True, False]


@pytest.mark.parametrize(
    "steps",
    [
        "Step 1|Step 2b|Step 4",
        "🔍 Step One|🚀 Step Two",
        "第一步|第二步",
        "1 - Read|2 - Fix",
        "3.1|3.2",
    ],
)
def test_steps_are_one_procedure_however_they_are_numbered(steps):
    headings = ["Aim", *steps.split("|"), "Notes", "End"]
    sections = cut("\n\n".join(f"## {heading}\n\nText." for heading in headings))
    assert [one.heading for one in sections if one.continues] == steps.split("|")[1:]


def test_sections_that_are_merged_are_named_for_all_that_they_hold():
    views = "\n\n".join(f"### View {n}\n\nText." for n in range(30))
    body = f"## Views\n\n{views}\n\n## A\n\nText.\n\n## B\n\nText.\n\n## C\n\nText."
    assert [one.heading for one in cut(body)] == ["Views", "A", "B", "C"]
    assert cut(views)[0].heading == "View 0 … View 1"


def test_an_item_keeps_the_words_that_lead_in_to_its_list():
    sections = cut("Be brief.\n\nNever do\nthese things.\n\n- Lie\n- Shout\n- Guess\n\nBe kind.")
    assert sections[1].text == "Never do\nthese things.\n\n- Lie\n"
    assert joined(sections[3:]) == "Never do\nthese things.\n\n- Guess\n\nBe kind."


def test_a_section_keeps_its_headings_when_others_go():
    assert joined([cut(BODY)[2]]) == "# Notes\n\n## Tags\n\n### Dates\n\nUse ISO."


LINES = ["# A", "## B", "### C", "", "text", "- item", "```", "---", "===", "    code", "| a |"]
LINES += ["1. one", "2. two", "## 1. A", "## 2. B", "do:"]


@given(st.lists(st.sampled_from(LINES), max_size=300))
def test_the_sections_are_exactly_the_body(lines):
    body = "\n".join(lines).strip()
    sections = cut(body)
    assert "".join(one.text for one in sections) == joined(sections) == body
    assert len(sections) <= MOST_SECTIONS


def test_probe_gives_each_sections_tokens_and_publishes_no_heading():
    write_skill(Path("notes"), BODY)
    (skill,) = probe("notes").tier0.skills
    assert sum(one.tokens for one in skill.sections) == skill.tokens.activation
    assert "Dates" in cli("probe", "notes", "--save").out
    assert "Dates" not in Path("results/notes.json").read_text("utf-8")
