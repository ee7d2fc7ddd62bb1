import re
from pathlib import Path

import pytest

from tests.support.files import write_skill
from upliftbench.probes.behaviour.constraints import rules_of
from upliftbench.skills.read import read_package


@pytest.mark.parametrize(
    ("text", "kept", "broken"),
    [
        ('Never use "delve" or "tapestry".', "A delver's rug.", "We Delve in."),
        ('Never say "sorry"; say "thanks".', "thanks", "sorry"),
        ("Do not use emojis.", "Fine.", "Fine 🎉"),
        ('Always end with "Team Lark".', "Bye.\n**Team Lark**.", "Team Lark says bye."),
        ("禁止使用“赋能”或“抓手”。", "帮助客户", "为客户赋能"),
        ("回复必须以“您好”开头。", "您好，收到。", "收到，您好。"),
        ('In headings, never use "and".', None, None),
        ('Never use "you" when writing to a court.', None, None),
        ("You must be polite.", None, None),
        ("不要编造数据。", None, None),
    ],
)
def test_a_rule_is_checked_mechanically_only_where_that_is_sound(text, kept, broken):
    write_skill(Path("notes"), f"# Never mind\n\nSome prose.\n{text}\n\n```\nnever run this\n```")
    (rule,) = rules_of(read_package(Path("notes")).skills[0])
    assert (rule.text, rule.line, rule.check is None) == (text, 9, kept is None)
    for answer, passes in ((kept, True), (broken, False)) if kept else ():
        found = [re.search(p, answer, re.I) for p in rule.check.regex]
        found += [not re.search(p, answer, re.I) for p in rule.check.not_regex]
        assert all(found) == passes


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ("Never name a rival (e.g. Acme). Be kind.", ["Never name a rival (e.g. Acme)."]),
        ("List the must-pass and never-run cases.", []),
        ("- [ ] Do not guess\n- [ ] Do not <!-- fill in -->", ["Do not guess"]),
        (
            "**Never:**\n- Guess. Ask.\n  - a detail\n- Never rush\n\nThen:\n- Relax a little",
            ["Never Guess.", "Never rush"],
        ),
        ("Never:\n\n# Habits\n\n- Relax a little", []),
    ],
)
def test_rules_are_found_as_authors_write_them(body, texts):
    write_skill(Path("notes"), body)
    assert [rule.text for rule in rules_of(read_package(Path("notes")).skills[0])] == texts


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_rule_has_the_same_line_whatever_the_line_ends(newline):
    main = write_skill(Path("notes"), "Some prose.\n\nNever guess.\n\nMore.") / "SKILL.md"
    main.write_text(main.read_text(), newline=newline)
    assert [rule.line for rule in rules_of(read_package(main).skills[0])] == [8]
