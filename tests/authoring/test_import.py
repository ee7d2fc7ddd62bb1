import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.authoring.commands import imported, refused, score, taskset
from tests.support.files import write
from upliftbench.authoring.importers.fairness import Treatment
from upliftbench.authoring.new_taskset import as_yaml
from upliftbench.authoring.triggers import Triggers, read_triggers
from upliftbench.files.documents import parse_yaml
from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import Task, TaskSet

TREATMENT = Treatment(["pricing", "price-lists"], ["scripts/quote.py", "references/tiers.md"])
EVALS = {"evals": [{"prompt": "Hi", "expectations": ["Greets"]}]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("e.json", "[]", "holds no tasks"),
        ("e.json", '{"evals": [\n{"id": 1}]}', 'e.json:2: "prompt" is missing'),
        ("e.json", '{"evals": [\n{"prompt": " "}]}', "e.json:2: prompt is empty"),
        ("e.json", '{"evals": [\n{"prompt": "Hi"},]}', "remove the comma after the last item"),
        ("e.json", "// mine\n[]", "remove the comment"),
        ("e.json", "", "the file is empty"),
        ("e.json", '{"prompt": "a", "prompt": "b"}', 'the key "prompt" twice'),
        ("e.json", '{"colour": 1}', "not a format that can be imported"),
        ("e.json", '{"positive": ["Hi"], "negative": []}', "probe SKILL --model MODEL --triggers"),
        ("e.json", '{"runs": []}', "upliftbench card e.json"),
        ("e.json", '{"assertion_results": []}', "upliftbench card e.json"),
        ("e.yaml", "stimuli:\n- name: a", 'e.yaml:2: "prompt" is missing'),
        ("e.yaml", "inputs: {prompt: a, prompt_file: b}", "either prompt or prompt_file"),
        ("e.csv", "task,arm,repeat,score\na,baseline,1,1", "upliftbench card e.csv"),
        ("e.csv", "prompt,notes\nHi,x", "e.csv:1: no column answer"),
        ("e.csv", "prompt,answer\n,4", "e.csv:2: prompt is empty"),
        pytest.param("e.csv", "prompt,answer\n" + "a,b\n" * 5001, "limit of 5,000", id="long"),
        ("e.yaml", "tasks: [{id: a, prompt: b, grader: {}}]", "is a task set already"),
        ("e.xlsx", "PK", "save it as CSV"),
        ("task.toml", "[agent", "invalid TOML"),
    ],
)
def test_a_file_that_cannot_be_imported_gets_one_line(name, text, message):
    write(Path(), {name: text})
    assert message in refused("import", name, "--out", "out")
    assert not Path("out").exists()


def test_nothing_is_overwritten():
    imported({"e.json": EVALS})
    Path("out/taskset.yaml").write_text("edited")
    assert "already exists" in refused("import", "in/e.json", "--out", "out")
    assert Path("out/taskset.yaml").read_text() == "edited"


def test_a_bom_crlf_and_capital_keys_change_nothing():
    imported({"e.json": EVALS})
    text = json.dumps(EVALS, indent=1).replace("prompt", "Prompt").replace("\n", "\r\n")
    taskset("import", write(Path("in"), {"e.json": "\ufeff" + text}) / "e.json", "--out", "again")
    assert Path("again/taskset.yaml").read_text() == Path("out/taskset.yaml").read_text()


@settings(max_examples=80)
@given(st.text(min_size=1) | st.text(" \n\r\t#:-'\"\\a1\x85\u2028\ufeff", min_size=1))
@example("null")
@example("1.10")
@example("=")
@example("<<")
@example("a\n---\n...\n  b\n")
def test_any_text_is_written_as_itself(text):
    written = TaskSet(name=text, tasks=[Task(id=text, prompt=text, lacks=[text])])
    assert parse_yaml(Path("x"), as_yaml(written, [text])).validate(TaskSet) == written


@pytest.mark.parametrize(
    "statement",
    [
        "Reads SKILL.md",
        "The agent read the skill's SKILL.md before answering",
        "Follows the template in skills/pricing/SKILL.md",
        "Invokes the pricing skill",
        "Uses the skill",
        "Skill is triggered",
        "The skill should be loaded",
        "Routes the request to pricing.",
        "Runs scripts/quote.py",
        "Calls quote.py with --all",
        "Consults references/tiers.md",
        "先读取 SKILL.md",
        "Lists the brewing steps from SKILL.md",
        "The agent selected the tea skill",
        "Identifies pricing as the relevant skill",
        "The answer is grounded in the skill content",
        "The agent matched the request to price-lists",
        "Reads price-lists and both input files",
        "Tells the user to go on with /price-lists",
        "Route to references/other.md",
        "Mentions tiers.md",
        "The command is python3 skills/pricing/scripts/quote.py",
    ],
)
def test_checks_that_need_the_skill_are_recognized(statement):
    assert TREATMENT.is_needed_for(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "Uses pricing tiers",
        "Triggers pricing alerts by email",
        "Writes a SKILL.md with valid frontmatter",
        "Uses examples for each skill level",
        "Triggers on pushes to main",
        "Runs scripts/build.sh",
        "Reads config.yaml",
        "Skill asks about the input source",
        "Lists the candidate's skills",
        "Creates scripts/deploy.sh",
        "Updates README.md",
    ],
)
def test_fair_checks_are_kept(statement):
    assert not TREATMENT.is_needed_for(statement, "scripts/build.sh")


@pytest.mark.parametrize("given", ["Write a skill for tea.", "Review it.\ntea/SKILL.md"])
def test_a_task_on_another_skill_may_speak_of_that_one(given):
    assert not TREATMENT.is_needed_for("The SKILL.md has a description", given)
    assert TREATMENT.is_needed_for("Invokes the pricing skill", given)


@pytest.mark.parametrize(
    "text",
    [
        "positive: [Tag it, Tag it]\nnegative: Bake",
        "Trigger: {positive: [{prompt: Tag it}], negative: [{prompt: Bake}]}",
        "{evals: [{prompt: Sum}], trigger: {positive: [Tag it], negative: [Bake]}}",
        "should_trigger_prompts: [{prompt: Tag it}]\nshould_not_trigger_prompts: [{prompt: Bake}]",
        "[{query: Tag it, should_trigger: Yes}, {query: Bake, should_trigger: false}]",
        "[{question: Tag it, expected_skill: tags}, {question: Bake, expected_skill: null}]",
    ],
)
def test_every_trigger_format_reads_alike(text):
    path = write(Path(), {"t.yaml": text}) / "t.yaml"
    assert read_triggers(path) == Triggers(positive=("Tag it",), negative=("Bake",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("positive: [a]\nnegative: [a]", ':2: "a" both should and should not'),
        ("- {query: a, should_trigger: true}\n- {query: b}", ":2: this query needs"),
        ("positive:\n- {text: a}", ":2: this query is not text"),
        ("", "no trigger queries"),
    ],
)
def test_unclear_triggers_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_triggers(write(Path(), {"t.yaml": text}) / "t.yaml")


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("Paris.", "Paris", "Parisian"),
        ("git add .", "Run git add .", "git add"),
        ("“a b”", "“A b”", "a"),
        ("1,200", "1200", "12,000"),
        ("it’s", "it's", "its"),
    ],
)
def test_a_csv_answer_is_found_in_its_other_spellings(answer, right, wrong):
    imported({"a.csv": f'prompt,answer\nWhich?,"{answer}"\n'})
    assert [score(answer), score(right), score(wrong)] == [1, 1, 0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("case.json", '{"prompt": "Go.", "artifacts": [""]}', "artifacts is empty"),
        ("a.yaml", "prompts: '{{q}}'\ntests: [vars: {q: ''}]", 'task "1": prompt is empty'),
        ("eval.yaml", "tasks: ['a**.yaml']", "no file matches"),
    ],
)
def test_an_empty_value_or_odd_glob_is_named(name, text, message):
    assert message in refused("import", write(Path("in"), {name: text}) / name)
