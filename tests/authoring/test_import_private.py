"""The files that imported evals name are never key files, or files that git ignores."""

import json
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import commit, write, write_skill
from tests.support.runs import BODY, reader
from tests.support.stand_in import StandIn
from upliftbench.authoring.importers import import_tasks
from upliftbench.tasks import read_taskset

SECRET = "wombat-4471"
PROMPTFOO = {
    "prompts": ["file://mine.txt"],
    "tests": [{"assert": [{"type": "equals", "value": 1}]}],
}
FORMATS = {
    "evals.json": {"evals": [{"prompt": "Go.", "files": ["mine.txt"], "expectations": ["Good"]}]},
    "folder.json": {"evals": [{"prompt": "Go.", "files": ["in"], "expectations": ["Good"]}]},
    "unlisted.json": {"evals": [{"prompt": "Read fixtures/mine.txt", "expectations": ["Good"]}]},
    "promptfooconfig.yaml": PROMPTFOO,
    "waza.yaml": {"id": "a", "inputs": {"prompt_file": "mine.txt"}},
    "dotnet.yaml": {"scenarios": [{"prompt": "Go.", "setup": {"copy_test_files": True}}]},
    "vally.yaml": {
        "stimuli": [{"prompt": "Go.", "environment": {"files": [{"src": "mine.txt", "dest": "a"}]}}]
    },
    "case.yaml": {"execution": {"prompt": "Go."}, "context": {"scaffold_script": "mine.txt"}},
    "case.json": {"prompt": "Go.", "workspace": "in", "verify": "sh mine.txt"},
    "task.toml": "[environment]",
}


def evals(*files):
    return json.dumps({"evals": [{"prompt": "Go.", "files": files, "expectations": ["Good"]}]})


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_takes_an_ignored_file(name):
    places = ("", "in/", "fixtures/", "environment/", "tests/")
    files = {f"{place}mine.txt": SECRET for place in places}
    files |= {"in/a": "", "instruction.md": "Go.", "environment/Dockerfile": "FROM a"}
    data = FORMATS[name]
    write(Path("set"), files | {name: data if isinstance(data, str) else json.dumps(data)})
    assert SECRET in str(import_tasks(Path("set", name)))
    commit(write(Path(), {".gitignore": "mine.txt"}))
    new = import_tasks(Path("set", name))
    assert SECRET not in str(new)
    assert any("ignored by git" in note and "mine.txt" in note for note in new.notes)


@pytest.mark.parametrize("name", [".env", ".git/config", "evals/files/data.csv"])
def test_a_run_leaves_out_a_task_that_names_a_private_file(name):
    files = {".gitignore": "*.csv", ".env": SECRET, "evals/files/data.csv": SECRET}
    commit(write_skill(Path("a"), BODY, files | {"evals/evals.json": evals(name)}))
    with StandIn(reader) as server:
        command = ["run", "--skill=a", *server.flags(), "--dry-run"]
        assert f'lacks the file "{name}"' in cli(*command, code=2).err
        cli(*command, "--exclude", f"!{name}", code=2 if name == ".git/config" else 0)


def test_a_key_file_that_is_brought_back_stays_in_the_written_task_set():
    write_skill(Path("a"), BODY, {"evals/evals.json": evals("test.pem"), "evals/test.pem": SECRET})
    cli("taskset", "import", "a/evals/evals.json", "--out=set", "--exclude=!test.pem")
    assert read_taskset("set").tasks[0].fixture.keys() == {"test.pem"}


def test_evals_in_an_ignored_folder_keep_their_files():
    files = {".gitignore": "evals/", "evals/evals.json": evals("b.csv"), "evals/b.csv": "1"}
    commit(write_skill(Path("a"), BODY, files))
    assert import_tasks(Path("a")).runnable()[0].fixture.keys() == {"b.csv"}


def test_only_a_case_json_may_name_a_workspace_anywhere():
    case = json.dumps({"prompt": "Go.", "workspace": "../../home", "verify": "cat diary.txt"})
    write_skill(Path("a"), BODY, {"evals/evals.json": case, "evals/case.json": case})
    write(Path(), {"home/diary.txt": SECRET})
    assert SECRET not in str(import_tasks(Path("a/evals/evals.json")))
    assert SECRET in str(import_tasks(Path("a/evals/case.json")))
