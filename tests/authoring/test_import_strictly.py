"""What an import does not understand keeps a task from running, and never stops the others."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.authoring.commands import fixture_of, imported, own_taskset, refused, score
from tests.authoring.test_import_formats import HARBOR
from tests.support.files import write, write_skill
from upliftbench.authoring.importers.python_assertions import as_exact
from upliftbench.graders import GradingContext, Submission, grade
from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import LoadedTask, Task

CASE = {"prompt": "Go", "expectations": ["Is done"]}
SAYS_OK = [{"type": "contains", "value": "ok"}]
WAZA = {"inputs": {"prompt": "Go"}, "expected": {"output_contains": ["ok"]}}
# For each format: a valid task, the key that lists the tasks, and the other keys that a file needs.
FORMATS = {
    "evals.json": (CASE, "evals", {}),
    "promptfoo": ({"assert": SAYS_OK}, "tests", {"prompts": ["Go"]}),
    "dotnet": ({"prompt": "Go", "rubric": ["Is done"]}, "scenarios", {}),
    "Vally": ({"prompt": "Go", "rubric": ["Is done"]}, "stimuli", {}),
    "SkillBench": ({"input": "Go"}, "tasks", {}),
}


def file_of(name, *changes, top=None):
    """A file with a task for each change. A change that is no mapping replaces its task."""
    task, key, usual = FORMATS[name]
    tasks = [task | change if isinstance(change, dict) else change for change in changes]
    return {"e.json": json.dumps({**usual, **(top or {}), key: tasks}, indent=1)}


@pytest.mark.parametrize("name", FORMATS)
def test_an_unknown_key_holds_back_its_own_task_and_a_description_does_not(name):
    harmless = {"notes": "Why.", "tags": ["a"], "_own": 1, "unused": []}
    tasks, _ = imported(file_of(name, {"seed_database": "shop.sql"}, harmless, {"offline": False}))
    wanted = [("a counterpart of its `seed_database`",), (), ("a counterpart of its `offline`",)]
    assert [task.lacks for task in tasks] == wanted


@pytest.mark.parametrize("name", FORMATS)
def test_an_unknown_key_of_the_file_holds_back_every_task(name):
    tasks, _ = imported(file_of(name, {}, {}, top={"preamble": "Be brief.", "version": 2}))
    assert [task.lacks for task in tasks] == [("a counterpart of its `preamble`",)] * 2


@pytest.mark.parametrize("name", FORMATS)
def test_a_task_that_cannot_be_read_does_not_stop_the_others(name):
    (first, second), out = imported(file_of(name, 7, {}))
    assert ("e.json:" in first.lacks[0], second.lacks) == (True, ())
    assert "1 task cannot run yet" in out


def test_a_bad_file_does_not_stop_the_others_and_nothing_readable_is_an_error():
    files = {f"good/{name}": text for name, text in HARBOR.items()} | {"bad/task.toml": "[agent"}
    files |= {f"odd/{name}": text for name, text in HARBOR.items()}
    files["odd/task.toml"] = '[environment]\nworkdir = "app"'
    (bad, good, odd), _ = imported(files, source=".")
    assert "no plain path" in odd.lacks[0]
    assert (bad.id, "invalid TOML" in bad.lacks[0], good.lacks) == ("bad", True, ())
    write(Path(), {"quiz.csv": "prompt,answer\n,4\n"})
    assert "quiz.csv:2" in refused("import", "quiz.csv", "--out", "one")


def test_a_bad_waza_task_does_not_stop_the_others():
    files = {"eval.yaml": {"tasks": ["t/*.yaml"]}, "t/a.yaml": {"inputs": {}}, "t/b.yaml": WAZA}
    assert [bool(task.lacks) for task in imported(files)[0]] == [True, False]


@pytest.mark.parametrize(
    ("top", "folder"),
    [({}, "evals/fixtures"), ({}, "fixtures"), ({"fixture_root": "in/projects"}, "projects")],
)
def test_an_evals_fixture_is_its_workspace(top, folder):
    cases = [CASE | {"fixture": "shop"}, CASE | {"fixture": "absent"}]
    files = {"evals/evals.json": {**top, "evals": cases}, f"{folder}/shop/src/a.js": "A"}
    first, second = imported(files)[0]
    assert (first.lacks, second.lacks) == ((), ('the fixture "absent"',))
    assert Path("out", first.fixture, "src/a.js").read_text() == "A"


def test_wazas_later_turns_become_follow_ups():
    task = WAZA | {"inputs": {"prompt": "Go", "follow_up_prompts": ["And now?", "Then?"]}}
    assert imported({"t.yaml": task})[0][0].follow_ups == ("And now?", "Then?")


def test_vallys_later_turns_become_follow_ups():
    (task,), _ = imported(file_of("Vally", {"turns": ["First", "Second"]}))
    assert (task.turns, task.lacks) == (("First", "Second"), ())


def test_a_promptfoo_test_may_carry_or_pick_its_prompt():
    tests = [
        {"prompt": "Greet {{who}}", "vars": {"who": "Ann"}, "assert": SAYS_OK},
        {"prompts": ["long"], "assert": SAYS_OK},
        {"prompts": ["gone"], "assert": SAYS_OK},
    ]
    prompts = ["Say: {{prompt}}", {"label": "long:v2", "raw": "At length."}]
    own, picked, unknown = imported({"p.yaml": {"prompts": prompts, "tests": tests}})[0]
    assert (own.prompt, own.lacks) == ("Say: Greet Ann", ())
    assert (picked.prompt, picked.lacks, bool(unknown.lacks)) == ("At length.", (), True)


def test_promptfoo_tests_need_no_prompts_of_the_file():
    (task,), _ = imported({"p.yaml": {"tests": [{"prompt": "Go", "assert": SAYS_OK}]}})
    assert (task.prompt, task.lacks, score("ok"), score("no")) == ("Go", (), 1, 0)


def test_a_promptfoo_providers_tools_are_lacking_and_its_temperature_is_not():
    providers = [{"id": "openai:x", "config": {"temperature": 0, "tools": "file://tools.json"}}]
    (task,), _ = imported(file_of("promptfoo", {}, top={"providers": providers}))
    assert task.lacks == ("a counterpart of its provider's `tools`",)


def test_a_waza_suites_assertion_on_the_output_is_a_check():
    grader = {"type": "code", "config": {"assertions": ["len(output) > 0"]}}
    (task,), _ = imported({"eval.yaml": {"graders": [grader], "tasks": ["t.yaml"]}, "t.yaml": WAZA})
    assert (task.lacks, score("ok"), score("no"), score("")) == ((), 1, 0.5, 0)
    assert fixture_of() == {}


MEANINGS = {
    "len(output) > 2": lambda output: len(output) > 2,
    "len(output)<=3": lambda output: len(output) <= 3,
    "len(output.strip()) >= 2": lambda output: len(output.strip()) >= 2,
    "len(output.strip()) < 1": lambda output: len(output.strip()) < 1,
    "len(output.split()) > 1": lambda output: len(output.split()) > 1,
    '"a." in output': lambda output: "a." in output,
    "'a' not in output.lower()": lambda output: "a" not in output.lower(),
    "'A' in output or 'b' in output.lower()": lambda output: "A" in output or "b" in output.lower(),
    "re.search(r'^a', output)": lambda output: output.startswith("a"),
}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("aAB. \n", max_size=6).filter(str.strip))
def test_an_assertion_keeps_its_meaning(output):
    for assertion, meaning in MEANINGS.items():
        task = Task(id="t", prompt="Go", grader={"kind": "exact", **as_exact(assertion)})
        result = grade(Submission(LoadedTask(task), output, {}), GradingContext())
        assert result.score == meaning(output), assertion


@pytest.mark.parametrize(
    "assertion", ["len(errors) == 0", "'A' in output.lower()", "'a' in output or len(output)", "("]
)
def test_any_other_assertion_is_not_guessed_at(assertion):
    assert as_exact(assertion) is None


@pytest.mark.parametrize(
    ("toml", "network", "lack"),
    [
        ('[environment]\nnetwork_mode = "no-network"', False, None),
        ('[environment]\nnetwork_mode = "allowlist"', False, None),
        ('[environment]\nnetwork_mode = "public"\nallow_internet = false', True, None),
        ('[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.org"]', False, "a.org"),
        ('[agent]\nnetwork_mode = "no-network"', False, "only a part"),
        ('[verifier]\nnetwork_mode = "no-network"', False, "only a part"),
        ('[agent]\nnetwork_mode = "no-network"\n[verifier.environment]', False, None),
        ('[environment]\nos = "Windows"', True, "a Windows container"),
        ('[environment.env]\nKEY = "${KEY}"', True, "its $KEY"),
        ('[[environment.mcp_servers]]\nname = "a"', True, "its MCP servers"),
        ('[environment.tpu]\ntype = "v6e"', True, "its `tpu`"),
        ('[task]\nname = "a/b"\n[environment]\ncpus = 2\nskills_dir = "/skills"', True, None),
    ],
)
def test_a_harbor_task_never_gets_more_network_than_it_allows_or_less_than_it_needs(
    toml, network, lack
):
    (task,), _ = imported(HARBOR | {"task.toml": toml})
    assert task.network == network
    assert [lack in one for one in task.lacks] == ([True] if lack else [])


def test_a_harbor_script_is_run_by_its_first_line():
    (task,), _ = imported(HARBOR | {"tests/test.sh": "#!/usr/bin/env python3\nprint(1)"})
    assert task.verifier.command == "/usr/bin/env python3 /tests/test.sh"


@pytest.mark.parametrize(
    "path", ["skills-test/tags/evals/evals.json", "skills/tags/evals/behavior-eval.json"]
)
def test_evals_are_found_under_their_other_usual_names(path):
    write_skill(Path("skills/tags"), "Tag it.")
    write(Path(), {path: json.dumps({"evals": [CASE]})})
    assert len(own_taskset(Path("skills/tags"), print).tasks) == 1


def test_evals_under_any_other_name_are_named_as_not_used():
    write_skill(Path("tags"), "Tag it.", {"evals/quality.json": json.dumps({"evals": [CASE]})})
    said = []
    with pytest.raises(InputError, match="no tasks to run"):
        own_taskset(Path("tags"), said.append)
    assert "not used" in said[0]
    assert "tags/evals/quality.json" in said[0]


def test_a_check_that_is_set_aside_is_not_taken_for_its_task():
    _, out = imported(file_of("evals.json", {"expectations": ["Is done", "Reads SKILL.md"]}))
    assert 'task "1": one check is set aside, since only the treatment could pass it: Reads' in out


@pytest.mark.parametrize("key", ["task_description", "context_notes", "python_version", "$ref"])
def test_a_key_that_only_looks_like_a_note_holds_its_task_back(key):
    (task,), _ = imported(file_of("evals.json", {key: "3"}))
    assert task.lacks == (f"a counterpart of its `{key}`",)


def test_an_entry_that_cannot_be_read_takes_no_tasks_id():
    tasks, _ = imported(file_of("evals.json", {"id": 0, "prompt": ""}, {"id": 1}))
    assert [task.id for task in tasks] == ["unread-1", "1"]


def test_a_file_that_a_follow_up_names_is_given():
    case = CASE | {"follow_ups": ["Summarise evals/files/q2.csv"]}
    imported({"evals/evals.json": {"evals": [case]}, "evals/files/q2.csv": "a,b"})
    assert fixture_of() == {"evals/files/q2.csv": b"a,b"}
