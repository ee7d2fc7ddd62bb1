"""`taskset draft` has each task written and repaired, and keeps the valid ones."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.authoring.commands import refused, taskset
from tests.support.agent_clis import need_sandbox
from tests.support.cli import cli, unwrapped
from tests.support.drafting import drafted, plan
from tests.support.files import write, write_skill
from tests.support.judges import verdicts
from tests.support.needs import ROOT
from tests.support.stand_in import Error, Say, StandIn, tool
from upliftbench.authoring.drafting.drafter import SMALL, Destination, Drafter
from upliftbench.authoring.drafting.prompts import SMALL_EXAMPLE, whole_skill
from upliftbench.skills.read import read_package
from upliftbench.tasks import read_taskset

BODY = "## Tags\n\nName it rel-N, as in rel-9.\n\n## Meetings\n\nMeet in the Juniper room."
FILES = {
    "references/hotfix.md": "A hotfix adds a letter.",
    "scripts/pack.py": "import some_missing_package\nimport pydantic",
    "evals/evals.json": "held back",
}
GOOD = {
    "prompt": "We have made two releases. What do I tag the next?",
    "covers": ["Tags"],
    "goal": {"patterns": [{"must": [r"3\b"]}]},
    "conventions": {"patterns": [{"must": ["rel-"]}]},
    "solution": "rel-3",
    "alternative": {"reply": "Use `rel-3`."},
    "wrong": "rel-2",
}
MINE = """# Ours.\r
name: mine\r
tasks:\r
- {id: room, prompt: Where?, covers: meetings, grader: {kind: exact, contains: Juniper}}  # keep\r
"""


@pytest.fixture
def skill():
    return write_skill(Path("release-tags"), BODY, FILES)


def replying(*replies):
    """The last reply is given again and again."""

    def script(call):
        reply = replies[min(call.number, len(replies)) - 1]
        return json.dumps(reply) if isinstance(reply, dict) else reply

    return StandIn(script)


def draft(skill, server, count=1, *flags, code=0):
    words = [skill, "--out", "out", "--count", count, *server.flags(), *flags]
    return taskset("draft", *words, code=code)


def test_the_model_reads_the_whole_skill_but_not_its_evals(skill):
    with replying(plan("Third tag"), GOOD) as server:
        assert "Wrote 1 of 1 task to out/taskset.yaml; dropped 0." in draft(skill, server).out
    for call in server.calls:
        assert all(text in call.system for text in (BODY, "adds a letter", "import some_missing"))
        assert "held back" not in str(call.body)
    drafts = read_taskset("out")
    (task,) = (loaded.task for loaded in drafts.tasks)
    assert (drafts.generated, task.id, task.covers) == (True, "third-tag", ("Tags",))
    assert [check.name for check in task.grader] == ["goal", "conventions"]
    taskset("validate", "out", "--strict", "--skill", skill)


def test_a_skill_that_is_too_long_loses_only_the_middle_of_its_longest_files():
    files = {"short.md": "Kept whole.", "long.md": f"Start. {'word ' * 1000} End."}
    (skill,) = read_package(write_skill(Path("long"), BODY, files)).skills
    shown, were_cut = whole_skill(skill, 1000)
    assert were_cut == ["long.md"] and len(shown) < 1700
    assert all(text in shown for text in (BODY, "Kept whole.", "Start.", "End."))


FAULTS = [
    ("{cut", "cut short"),
    (GOOD | {"wrong": "not rel-3"}, "the wrong example passes"),
    (GOOD | {"alternative": "The third."}, "the alternative example scores 0"),
    (GOOD | {"alternative": ""}, "it has no alternative"),
    (GOOD | {"prompt": "Is it rel-3?"}, "names its solution"),
    (GOOD | {"prompt": "What does release-tags say?"}, "names the skill"),
    (GOOD | {"prompt": "Run pack.py, and name the tag."}, "only the skill's arm has"),
    (GOOD | {"covers": ["Tag names"]}, "no heading or file"),
    (GOOD | {"covers": []}, "covers no part"),
    (GOOD | {"goal": {}, "wrong": "v3"}, "no check of the user's goal"),
    (GOOD | {"goal": {"patterns": [{"must": ["rel-[39]"]}]}}, "the skill's own words"),
    (GOOD | {"goal": {"patterns": [{"must": ["("]}]}}, "invalid regular expression"),
    (GOOD | {"files": [{"path": "../TAG", "text": ""}]}, "leaves the workspace"),
    (GOOD | {"files": [{"path": "long" * 70, "text": ""}]}, "cannot be a file"),
    (GOOD | {"wrong": {"files": [{"path": "a//", "text": ""}]}}, "give a plain path"),
    (GOOD | {"goal": {"rubric": "a"}}, "in goal"),
    (GOOD | {"goal": {"rubric": ["It says rel-9."]}, "solution": "rel-9"}, "own words; check"),
    (GOOD | {"files": "a.txt"}, "files: "),
]


@pytest.mark.parametrize(("faulty", "why"), FAULTS, ids=[why for _, why in FAULTS])
def test_a_fault_goes_back_to_the_model(skill, faulty, why):
    with replying(plan("tag"), faulty, GOOD) as server:
        draft(skill, server)
    assert len(server.calls) == 3 and why in server.calls[2].last
    assert read_taskset("out").tasks[0].task.prompt == GOOD["prompt"]


def test_a_draft_is_dropped_with_its_reason_after_three_repairs_or_if_it_is_impossible(skill):
    lax = GOOD | {"wrong": "not rel-3"}
    replies = [plan("lax", "online"), *[lax] * 4, {"impossible": "It needs the network."}]
    with replying(*replies, plan("tag", "again"), GOOD) as server:
        done = draft(skill, server, 2)
    assert "dropped lax: the wrong example passes" in done.err
    assert "dropped online: It needs the network." in done.err
    assert "dropped again: it repeats an earlier task" in done.err
    assert "Wrote 1 of 2 tasks to out/taskset.yaml; dropped 3." in done.out
    assert "About online." in server.calls[6].prompt


WORK = GOOD | {
    "prompt": "Publish the next release.",
    "files": [{"path": "notes/a.txt", "text": "Ready."}],
    "setup": "git init -q && git add . && git commit -qm start && git tag rel-2",
    "stubs": [{"path": "ship", "text": 'echo "$1" > /workspace/.git/shipped'}],
    "goal": {
        "test": "import os\nassert sorted(os.listdir()) == ['.git', 'notes']\nopen('.git/shipped')",
        "calls": [{"pattern": "tag -d", "called": False}],
    },
    "conventions": {"test": "open('.git/refs/tags/rel-3')"},
    "solution": {"script": "git tag rel-3\nship rel-3"},
    "alternative": {"script": "git tag -am Third rel-3 && ship rel-3"},
    "wrong": {"script": "git tag -d rel-2; git tag rel-3; ship rel-3"},
}


@pytest.mark.system
def test_commands_run_in_the_sandbox_and_what_it_lacks_is_repaired(skill, tmp_path):
    need_sandbox()
    outside = tmp_path / "outside"
    lacking = WORK | {"solution": {"script": f"touch {outside} || true\nno-such-tool"}}
    idle = WORK | {"conventions": {"test": "open('notes/a.txt')"}}
    with replying(plan("publish"), lacking, idle, WORK) as server:
        draft(skill, server)
    has = re.search(r"sandbox has: (.*)", server.calls[0].prompt)[1]
    assert "git" in has and "pydantic" in has and "some_missing_package" not in has
    assert "no-such-tool: command not found" in server.calls[2].last and not outside.exists()
    assert "when the agent does nothing" in server.calls[3].last
    taskset("validate", "out", "--strict")


@pytest.mark.system
def test_the_scripts_of_a_judged_task_are_tried_too(skill):
    need_sandbox()
    judged = WORK | {"goal": {"rubric": ["It ships."]}, "conventions": {}}
    lacking = judged | {"solution": {"script": "no-such-tool"}}
    clashing = judged | {"wrong": {"script": "true", "files": [{"path": "notes", "text": ""}]}}
    with replying(plan("publish"), lacking, clashing, judged) as server:
        draft(skill, server)
    assert "command not found" in server.calls[2].last and "a folder" in server.calls[3].last


def test_drafted_files_stay_in_the_task_file_exactly_as_they_were_tried(skill):
    files = {"conftest.py": "raise SystemExit\n", "a.diff": "-a\n \n+b\n", ".env": "A=\ud83d"}
    task = GOOD | {"files": [{"path": x, "text": y} for x, y in files.items()], "setup": None}
    with replying(plan("one", "two"), task, task | {"prompt": "And next?"}) as server:
        draft(skill, server, 2)
    assert [path.name for path in Path("out").rglob("*")] == ["taskset.yaml"]
    for loaded in read_taskset("out").tasks:
        texts = {path: file.data.decode() for path, file in loaded.fixture.items()}
        assert texts == files | {".env": "A=?"}


def test_with_no_sandbox_no_drafted_command_is_run(skill, monkeypatch, tmp_path):
    monkeypatch.setattr("upliftbench.authoring.drafting.sandbox.sandbox_problem", lambda _: "none")
    in_files = GOOD | {"files": [{"path": "a.txt", "text": "Ready."}]}
    with replying(plan("tag"), GOOD | {"setup": f"touch {tmp_path}/ran"}, in_files) as server:
        draft(skill, server)
    assert all("no command can be run" in call.last for call in server.calls)
    assert read_taskset("out").tasks[0].task.tools == ("read_file", "write_file")
    assert not (tmp_path / "ran").exists()


def test_drafts_join_a_set_as_it_was_typed_and_go_for_its_gaps(skill):
    write(Path("out"), {"taskset.yaml": MINE})
    with StandIn(lambda call: drafted(call.prompt)) as server:
        draft(skill, server, 4)
        draft(skill, server, 3)
    first, second = (call.prompt for call in server.calls if "First list" in call.prompt)
    assert (
        '"Tags": 0\n- "Meetings": 1\n- "references/hotfix.md": 0\n- "scripts/pack.py": 0' in first
    )
    assert '"Tags": 4' in second and "- Where?" in second
    held_out = [one.task.split == "held-out" for one in read_taskset("out").tasks]
    assert held_out == [False, False, False, True] * 2
    text = Path("out/taskset.yaml").read_bytes().decode()
    assert text.replace("generated: true\r\n", "").startswith(MINE)


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"taskset.yaml": MINE, "taskset.lock": ""}, "is locked"),
        ({"taskset.yaml": f"{MINE}version: 2"}, "cannot be added"),
        ({"taskset.json": "{}"}, "already exists"),
    ],
)
def test_a_set_that_cannot_take_more_is_refused_before_any_call(skill, files, why):
    write(Path("out"), files)
    with replying(GOOD) as server:
        assert why in refused("draft", skill, "--out", "out", *server.flags())
    assert not server.calls


def test_a_model_that_proposes_nothing_valid_is_given_up_on(skill):
    with replying("Sure!") as server:
        assert "no task that validates" in refused("draft", skill, "--count", "1", *server.flags())
    assert len(server.calls) == 2 and not Path("drafted-tasks").exists()


def test_each_task_is_on_disk_before_the_next_is_paid_for(skill):
    seen = []

    def script(call):
        seen.append(Path("out/taskset.yaml").exists())
        return Error(500) if call.number > 2 else drafted(call.prompt)

    with StandIn(script) as server:
        draft(skill, server, 2, "--retries", "0", code=3)
    assert seen == [False, False, True] and len(read_taskset("out").tasks) == 1


def test_the_cost_is_estimated_first_and_capped_even_with_no_flag(skill):
    with StandIn(lambda call: Say(drafted(call.prompt), input_tokens=400_000)) as server:
        said = draft(skill, server, 10, "--price", "1,1", "--dry-run").err
        assert not server.calls and not Path("out").exists()
        cap, cost = re.search(r"capped at \$(.*)\. Cost: about \$(.*)\.", said).groups()
        assert 0.1 <= float(cost) < float(cap) < 0.8
        done = draft(skill, server, 10, "--price", "1,1", "--max-cost", "0.7", code=3)
        assert "raise --max-cost" in done.err and len(server.calls) == 2
        assert f"${cap} cap" in draft(skill, server, 10, "--price", "1,1", code=3).err


def test_with_no_key_the_advice_is_a_coding_agent_and_not_a_small_model(skill):
    said = taskset("draft", skill, "--model", "anthropic:claude-sonnet-5-5", code=2).err
    assert re.search(r"capped at \$\d+\.\d\d\. ", said)
    assert "set ANTHROPIC_API_KEY, or have your coding agent write" in said
    assert "local" not in said and "Asking" not in said


SHORT = {
    "prompt": "Tag our third release.",
    "solution": "rel-3",
    "words": ["`rel-3`"],
    "alternative": "Use REL-3.",
    "wrong": "rel-30",
}


def small_drafts(skill, replies, count):
    asked, said, replies = [], [], iter(replies)

    def ask(system, turns, schema):
        asked.append(turns)
        return json.dumps(next(replies, {}))

    drafts = Drafter(SMALL, ask, said.append, Destination()).drafts(
        read_package(skill).skills, count
    )
    return [one.task for one in drafts], asked, "\n".join(said)


def test_a_small_model_gets_a_passage_of_each_part_in_turn_and_one_repair(skill):
    reworded = SHORT | {"prompt": "And the tag after the second?"}
    tasks, asked, said = small_drafts(skill, [SHORT, reworded, SMALL_EXAMPLE], 2)
    assert [(task.id, task.covers) for task in tasks] == [("tags", ("Tags",))]
    assert tasks[0].prompt.endswith("Keep your reply short.")
    assert "Juniper" in asked[1][-1] and "rel-N" not in asked[1][-1]
    assert "repeats an earlier task" in asked[2][-1] and "dropped meetings: it repeats" in said


def test_a_model_with_a_short_context_gets_the_simpler_form(skill):
    pages = {
        "/v1/models": {"data": [{"id": "stand-in", "owned_by": "vllm", "max_model_len": 8192}]}
    }
    with StandIn(lambda _: json.dumps(SHORT), pages=pages) as server:
        assert "a small model" in draft(skill, server).err
    assert len(server.calls) == 1


@pytest.mark.system
def test_recorded_replies_lead_from_init_to_a_card_with_its_sections():
    """The replies are model-written. The agent is scripted, so no score here is a measurement."""
    need_sandbox()
    shutil.copytree(ROOT / "examples/migrations", "skills/migrations")
    replies = json.loads(Path(__file__).with_name("migrations_replies.json").read_bytes())
    cli("init")
    with replying(*replies) as server:
        done = taskset("draft", "--count=4", *server.flags())
    assert done.out.partition("Next: upliftbench ")[2].split() == ["run", *server.flags()]
    tasks = {one.task.prompt: one.task for one in read_taskset("evals").tasks}
    assert len(tasks) == 4 and len(server.calls) == len(replies)

    def agent(call):
        if "Questions:" in call.prompt:
            return verdicts(lambda *_: True)(call)
        if call.prompt not in tasks:
            return "Yes."
        examples = tasks[call.prompt].examples
        (work,) = examples.alternative if "user_version" in call.system else examples.wrong
        steps = [tool("write_file", path=path, content=text) for path, text in work.files.items()]
        steps += [tool("bash", command=work.script or "true"), work.answer or "Done."]
        return steps[len(call.tool_results)]

    with StandIn(agent) as server:
        flags = ["--repeats=1", "--arms=placebo,treatment", *server.flags()]
        run = json.loads(cli("run", *flags, "--format=json").out)["tier1"]
        text = unwrapped(cli("card", ".uplift/runs.db").out)
    assert run["arms"]["treatment"]["mean_pct"] == 100 > run["arms"]["placebo"]["mean_pct"]
    assert "generated-tasks" in run["flags"] and "own-words" not in run["flags"]
    assert {id for row in run["sections"] for id in row["tasks"]} == {x.id for x in tasks.values()}
    assert all(words in text for words in ("The user's goal", "conventions", "Released files"))
