"""A right figure passes however a model writes it."""

import re

import pytest

from tests.support.judges import submission
from upliftbench.graders import GradingContext, grade
from upliftbench.tasks.read import read_taskset

TASKS = {loaded.task.id: loaded.task for loaded in read_taskset("knowledge-work").tasks}
NUMBER = r"\d+(?:[.,]\d+)*"
NOTATIONS = {
    "latex": lambda text: re.sub(r"(?<=\d),(?=\d{3})", "{,}", text).replace("%", r"\%"),
    "bold": lambda text: re.sub(NUMBER, r"**\g<0>**", text),
    "thin spaces": lambda text: re.sub(r"(?<=\d)(,(?=\d{3})|(?=%))", "\u202f", text),
    "no separators": lambda text: re.sub(r"(?<=\d),(?=\d{3})", "", text),
}


def figures_found(task, answer):
    checks = [check.model_dump(exclude_unset=True) for check in task.grader if not check.judged]
    return grade(submission(checks, answer), GradingContext()).score


@pytest.mark.parametrize("notation", NOTATIONS)
def test_the_notation_of_a_figure_does_not_change_its_score(notation):
    written = NOTATIONS[notation]
    changed = [
        task.id
        for task in TASKS.values()
        for _, examples in task.examples
        for one in examples
        if figures_found(task, written(one.answer)) != figures_found(task, one.answer)
    ]
    assert changed == []


@pytest.mark.parametrize(
    ("id", "right", "wrong"),
    [
        ("storage-runway", "2.4 TB is left: 60 days, or 95.", "12.4 TB is left: 160 days, or 9.5."),
        ("campaign-mix", "Old 0.028, new 0.06, same mix 0.0225.", "0.0283, 0.065 and 0.022."),
    ],
)
def test_a_figure_may_be_given_in_another_unit(id, right, wrong):
    assert (figures_found(TASKS[id], right), figures_found(TASKS[id], wrong)) == (1, 0)
