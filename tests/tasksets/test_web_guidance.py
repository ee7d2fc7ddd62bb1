import re

import pytest

from tests.support.pages import lightest_chromium
from upliftbench.authoring.validate import validate
from upliftbench.tasks.read import read_taskset

pytestmark = pytest.mark.system

APIS = re.compile(
    r"popover|dialog|command|anchor|container|subgrid|inert|view.transition|timeline|starting.style"
    r"|interpolate|field.sizing|light.dark|until.found|moveBefore|:has|:user|@scope",
    re.IGNORECASE,
)


def test_right_answers_pass_and_wrong_ones_and_untouched_pages_fail(monkeypatch):
    monkeypatch.setenv("UPLIFT_CHROMIUM", lightest_chromium())
    validation = validate("web-guidance")
    assert {t.id: t.errors + t.warnings for t in validation.tasks if t.errors + t.warnings} == {}
    assert validation.passed
    assert validation.locked
    for task in validation.tasks:
        assert task.scores == {"solution": 1, "alternative": 1, "wrong": 0, "empty": 0}, task.id


def test_the_set_is_big_enough_to_rank_and_holds_a_fifth_out():
    tasks = [loaded.task for loaded in read_taskset("web-guidance").tasks]
    assert len(tasks) >= 30
    assert 0.15 <= sum(task.split == "held-out" for task in tasks) / len(tasks) <= 0.25
    assert all(task.domain for task in tasks)


def test_a_prompt_names_its_files_and_constraints_but_no_api():
    for loaded in read_taskset("web-guidance").tasks:
        task, (check,) = loaded.task, loaded.task.grader
        assert check.kind == "browser"
        assert task.offered_tools == ("read_file", "write_file")
        # The file tools cannot list a folder.
        assert all(name in task.prompt for name in loaded.fixture), task.id
        assert ("blocks all JavaScript" in task.prompt) == (not check.scripts), task.id
        assert not APIS.search(task.prompt), task.id
