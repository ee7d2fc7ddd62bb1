from pathlib import Path

import pytest

from tests.support import packages
from tests.support.cli import cli
from tests.support.files import write, write_skill
from upliftbench.skills.covers import changes_to_skill, is_named, parts_of
from upliftbench.skills.read import read_package
from upliftbench.tasks.read import read_taskset

BODY = """Read this first.

## Links (Wikilinks)

Use brackets.

### In `C#` files

```sh
# not a heading
```

## Example

One.

## Example

Two.
"""
FILES = {"references/More.md": "# Audio\n\nPlay it.\n\n# Video\n\nWatch it.", "scripts/run.py": "1"}


def skill(body=BODY, files=FILES):
    return read_package(write_skill(Path("notes"), body, files)).skills[0]


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ("Links (Wikilinks)", ["Links (Wikilinks)", "In `C#` files"]),
        ("## links (wikilinks) ", ["Links (Wikilinks)", "In `C#` files"]),
        ("In C# files", ["In `C#` files"]),
        ("SKILL.md#in-c#-files", ["In `C#` files"]),
        ("./references/more.md#Video", ["references/More.md#Video"]),
        ("references\\More.md", ["references/More.md#Audio", "references/More.md#Video"]),
        ("scripts/", ["scripts/run.py"]),
        ("Video", []),
        ("not a heading", []),
        ("script", []),
        ("#", []),
    ],
)
def test_an_entry_names_a_heading_with_all_below_it_or_a_file(entry, named):
    assert [part.name for part in parts_of(skill()) if is_named(part, entry)] == named


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("brackets", "braces", [("edited", "Links (Wikilinks)")]),
        ("## Links (Wikilinks)", "## Pointers", [("renamed", "Links (Wikilinks)")]),
        ("## Example\n\nOne.\n\n", "", [("removed", "Example")]),
        ("Two.", "Two.\n\n## Last\n\nBye.", [("added", "Last")]),
        ("this first", "this", [("edited", "SKILL.md")]),
        ("\n", "\r\n", []),
    ],
)
def test_only_the_sections_that_an_edit_changed_are_named(old, new, found):
    changes = changes_to_skill(skill(), skill(BODY.replace(old, new)))
    assert [(change.how, change.versions[0].name) for change in changes] == found


def test_a_renamed_heading_is_covered_under_either_name():
    (change,) = changes_to_skill(skill(), skill(BODY.replace("Links (Wikilinks)", "Pointers")))
    assert change.is_covered_by(["Pointers"]) and change.is_covered_by(["Links (Wikilinks)"])
    assert not change.is_covered_by(["Example"])


def write_tasks(name, **fields):
    tasks = packages.tasks("a", 1, examples={"solution": "right"}, **fields)
    return write(Path(), {name: packages.taskset(tasks)}) / name


def test_validate_checks_covers_against_the_skill():
    skill()
    inside = write_tasks("notes/evals/taskset.yaml", covers=["Example", "Links (Wikilink)"])
    out = cli("taskset", "validate", inside, code=1).out
    assert 'covers "Links (Wikilink)", which is no heading' in out
    assert 'did you mean "Links (Wikilinks)"?' in out and 'covers "Example"' not in out
    outside = write_tasks("tasks.yaml", covers="references/Less.md")
    assert "was not checked" in cli("taskset", "validate", outside).err
    cli("taskset", "validate", outside, "--skill", "notes", code=1)


def test_covers_changes_no_lock_and_nothing_that_an_agent_meets():
    path = write_tasks("tasks.yaml")
    cli("taskset", "lock", path)
    (before,) = read_taskset(path).tasks
    after = read_taskset(write_tasks("tasks.yaml", covers="Example"))
    assert after.locked
    assert after.tasks[0].as_seen(resolved=True) == before.as_seen(resolved=True)
