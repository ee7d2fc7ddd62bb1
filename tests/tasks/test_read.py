from pathlib import Path

import pytest

from tests.support.files import write
from upliftbench.spec.errors import InputError
from upliftbench.tasks import read_taskset

CLEAN = """\
name: notes
tasks:
  - id: 7
    prompt: |
      Which version?
      Be brief.
    grader: {kind: exact, equals: [1.10, 007, no]}
"""


def read(text):
    return read_taskset(write(Path("set"), {"taskset.yaml": text}))


def test_values_are_read_as_typed():
    (loaded,) = read(CLEAN).tasks
    assert (loaded.task.id, loaded.task.grader[0].equals) == ("7", ("1.10", "007", "no"))


@pytest.mark.parametrize(
    "saved", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), f"# title\n---\n{CLEAN}\n\n...\n"]
)
def test_a_file_as_people_save_it_reads_the_same(saved):
    assert read(saved).digest == read(CLEAN).digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("prompt:", "Prompt:", ':4: task "7": unknown key "Prompt"; did you mean "prompt"'),
        ("name: notes", "name:", ":1: name is empty"),
        ("name: notes", "name:\xa0notes", "no-break spaces"),
        ("name: notes", "```yaml\nname: notes", "remove the ``` lines"),
        ("kind: exact, ", "", ':7: task "7": the grader has no kind'),
        ("kind: exact", "kind: exactly", 'unknown grader kind "exactly"'),
        ("equals: [1.10, 007, no]", "regex: '('", "invalid regular expression"),
        ("    grader", "\tgrader", ":7: invalid YAML"),
        ("    grader", "    fixture: gone\n    grader", 'names "gone"'),
        ("    grader", "    lacks: a Dockerfile\n    grader", ':3: task "7" lacks a Dockerfile'),
        ("tasks:\n", "tasks:\n  - {id: 7, prompt: Hi}\n", ':4: task id "7" is already used'),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


def test_a_shipped_set_is_found_by_name():
    assert read_taskset("tasksets/house-rules") == read_taskset("house-rules")
    with pytest.raises(InputError, match=r"no such task set.*general"):
        read_taskset("generl")
