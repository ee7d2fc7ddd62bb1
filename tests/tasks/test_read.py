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
        ("id: 7", "id: Fix issue #12", ':3: YAML drops "#12'),
        ("1.10", "“rel-3”", ":7: curly quotes"),
        ("no]}\n", "no]}\n  -\n", "an item of tasks is empty"),
        ("    grader", "    id: 8\n    grader", "duplicate key.*keep one"),
        ("1.10", "$1,200", ':7: YAML starts a new item at ",200"'),
        ("equals: [1.10, 007, no]", r'regex: "\d"', "backslash in single quotes"),
        ("equals: [1.10, 007, no]", r'not_regex: "\bno\b"', "read as a backspace"),
        ("equals:", "decoys: race, equals:", "no `seeded`"),
        ("equals:", "file: out.txt, equals:", "no tool to write"),
        ("exact, equals: [1.10, 007, no]", "recall", "no facts"),
        ("    grader", "    fixture: .\n    grader", 'shows the agent "taskset.yaml"'),
        ("tasks:\n", "tasks:\n  - {id: 7, prompt: Hi}\n", ':4: task id "7" is already used'),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


def test_comments_and_quoted_hashes_are_no_mistake():
    text = CLEAN.replace("id: 7", "id: 'a #1' #quoted").replace("notes", "notes # ours")
    (loaded,) = read(text.replace("brief", "brief on #2")).tasks
    assert (loaded.task.id, loaded.task.prompt) == ("a #1", "Which version?\nBe brief on #2.\n")


def test_a_point_is_not_taken_for_a_number_with_a_comma():
    check = "browser, viewport: [400,300], steps: [expect: x]}\n    tools: write_file"
    (loaded,) = read(CLEAN.replace("exact, equals: [1.10, 007, no]}", check)).tasks
    assert loaded.task.grader[0].viewport == (400, 300)


def test_a_shipped_set_is_found_by_name():
    assert read_taskset("tasksets/house-rules") == read_taskset("house-rules")
    with pytest.raises(InputError, match=r"no such task set.*general"):
        read_taskset("generl")


def test_a_task_that_cannot_run_bars_no_other_that_is_chosen(tmp_path):
    tasks = "[{id: a, prompt: Go., lacks: a GPU},"
    tasks += " {id: b, prompt: Go., grader: {kind: exact, equals: x}}]"
    (tmp_path / "taskset.yaml").write_text(f"name: s\ntasks: {tasks}")
    assert [one.task.id for one in read_taskset(tmp_path, ["b"]).tasks] == ["b"]
    with pytest.raises(InputError, match="lacks a GPU"):
        read_taskset(tmp_path, ["*"])


def test_a_dockerfile_in_a_skills_own_folder_is_refused():
    write(Path("set"), {"SKILL.md": "Be brief.", "Dockerfile": "FROM scratch\nCOPY notes.md ."})
    with pytest.raises(InputError, match="could give every arm the skill"):
        read(CLEAN.replace("    grader", "    dockerfile: Dockerfile\n    grader"))
