import pytest
from pydantic import ValidationError

from tests.support.judges import submission
from upliftbench.graders import GradingContext, exact, grade


def graded(grader, answer, files=None):
    return grade(submission(grader, answer, files), GradingContext())


@pytest.mark.parametrize(
    ("conditions", "right", "wrong"),
    [
        ({"equals": ["4", "four"]}, " four\n", "four or five"),
        ({"contains": ["red", "blue"]}, "blue and red", "red"),
        ({"contains": "Red"}, "Red", "red"),
        ({"contains": "Straße", "ignore_case": True}, "STRASSE", "Gasse"),
        ({"equals": "caf\xe9"}, "cafe\u0301", "cafe"),
        ({"contains": "cafe\u0301"}, "caf\xe9", "cafe"),
        ({"regex": "^cafe\u0301$", "ignore_case": True}, "CAF\xc9", "cafe"),
        ({"not_contains": "caf\xe9"}, "cafe", "cafe\u0301"),
        ({"contains_any": ["red", "blue"]}, "blue", "green"),
        ({"not_contains": "TODO"}, "done", "TODO: later"),
        ({"regex": r"^v\d+$"}, "Tag:\r\nv12\r\n", "v12b"),
        ({"regex": "^ok$", "ignore_case": True}, "OK", "not OK"),
        ({"contains": "a", "not_regex": r"\d"}, "a", "a1"),
    ],
)
def test_each_condition_passes_and_fails(conditions, right, wrong):
    check = {"kind": "exact", **conditions}
    assert graded(check, right).score == 1
    failed = graded(check, wrong)
    assert failed.score == 0 and failed.checks[0].log


def test_saying_nothing_does_not_pass_a_ban():
    assert graded({"kind": "exact", "not_contains": "TODO"}, " \n").score == 0


def test_a_file_is_checked_instead_of_the_answer():
    check = {"kind": "exact", "file": "./out.txt", "equals": "a\nb"}
    assert graded(check, "", {"out.txt": "\ufeffa\r\nb\r\n"}).score == 1
    assert graded(check, "a\nb").checks[0].log == "out.txt is missing or empty"


def test_false_positives_lower_the_share_of_issues_found():
    check = {"kind": "exact", "seeded": ["leak", "race", "typo"], "decoys": ["overflow"]}
    result = graded(check, "a leak, a race and an overflow")
    assert result.score == 2 / 4
    assert result.outcomes == {"issues_found": 2, "issues_seeded": 3, "false_positives": 1}


def test_checks_are_weighted_and_named():
    checks = [
        {"kind": "exact", "contains": "a", "weight": 3},
        {"kind": "exact", "contains": "z", "name": "style"},
        {"kind": "exact", "contains": "b", "weight": 0, "method": "by hand"},
    ]
    result = graded(checks, "a b")
    assert (result.score, result.outcomes, result.method) == (0.75, {"style": 0}, "by hand")


def test_a_pattern_that_never_ends_is_a_fault_and_not_a_zero(monkeypatch):
    monkeypatch.setattr(exact, "PATTERN_SECONDS", 0.01)
    result = graded({"kind": "exact", "regex": "(a|aa)+$"}, "a" * 80 + "b")
    assert result.score is None and "ran for" in result.fault


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ({}, "tests nothing"),
        ({"regex": "("}, "invalid regular expression"),
        ({"contains": "a", "file": "../secret"}, "leaves the workspace"),
    ],
)
def test_a_check_that_cannot_work_is_refused(conditions, cause):
    with pytest.raises(ValidationError, match=cause):
        submission({"kind": "exact", **conditions}, "")


@pytest.mark.parametrize(
    ("check", "answer", "expected"),
    [
        ({"contains": "won't"}, "I won’t", 1),
        ({"not_contains": "won't"}, "I won’t", 0),
        ({"contains": "10\u00a0km"}, "10 km", 0),
        ({"contains": "it’s", "not_contains": "it's"}, "So it’s.", 1),
        ({"equals": "10 kg"}, "10\u202fkg", 1),
        ({"contains_any": ["rel-3"]}, "rel\u20113", 1),
        ({"regex": "won'?t"}, "I won’t", 1),
        ({"not_contains": "’"}, "I won't", 1),
        ({"not_contains": "'"}, "I won’t", 1),
        ({"contains": "print('a')"}, "print(‘a’)", 0),
    ],
)
def test_typeset_marks_match_typed_ones_within_wording(check, answer, expected):
    assert graded({"kind": "exact", **check}, answer).score == expected


@pytest.mark.parametrize(
    ("conditions", "solution", "reason"),
    [
        ({"regex": r"6\d ?%"}, "We lose 60%.", r"has nothing like “60%” (the pattern /6\d ?%/)"),
        ({"regex": "ok+", "file": "a"}, {"files": {"a": "okk"}}, "has nothing like “okk” (the"),
        ({"regex": r"6\d"}, {"script": "echo 60"}, r"has no match for the pattern /6\d/"),
        ({"not_regex": r"\d+%"}, "None.", r"has “40%”, which the pattern /\d+%/ forbids"),
    ],
)
def test_a_failed_pattern_is_explained_with_words_that_it_finds(conditions, solution, reason):
    grader, examples = {"kind": "exact", **conditions}, {"solution": [solution]}
    work = submission(grader, "We lose 40%.", {"a": "no"}, examples=examples, tools=["write_file"])
    assert grade(work, GradingContext()).checks[0].log.startswith(reason)
