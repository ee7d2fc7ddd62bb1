import json
import re
from pathlib import Path

import pytest

from tests.authoring.commands import refused, score, taskset
from tests.support.agent_clis import need_sandbox
from tests.support.cli import cli, unwrapped
from tests.support.files import write, write_skill
from tests.support.stand_in import Error, StandIn, tool
from upliftbench.authoring.draft import SMALL, Drafter
from upliftbench.authoring.proposals import EXAMPLES
from upliftbench.skills.read import read_package
from upliftbench.tasks import read_taskset

GOOD = {
    "question": "Which tag comes third?",
    "answer": "rel-3",
    "sentence": "Use REL-3.",
    "wrong": "rel-30",
}


@pytest.fixture
def skill():
    return write_skill(Path("release-tags"), "Tag rel-N.", {"evals/evals.json": "held back"})


def replying(*replies):
    def script(call):
        reply = replies[min(call.number, len(replies)) - 1]
        return json.dumps(dict(enumerate(reply, 1))) if isinstance(reply, list) else reply

    return StandIn(script)


@pytest.mark.slow
def test_only_proposals_that_validate_are_written(skill):
    faulty = [
        GOOD,
        EXAMPLES[0].model_dump(),
        GOOD | {"question": "And then?", "wrong": "not rel-3"},
        GOOD | {"question": "And next?", "sentence": "Use the third."},
        GOOD | {"question": "Is it rel-3?"},
        GOOD | {"question": "What does release-tags say?"},
        GOOD | {"answer": " "},
    ]
    with replying([GOOD, *faulty], "{cut", [GOOD | {"question": "After rel-2?"}]) as server:
        done = taskset("draft", skill, "--out", "out", "--count", "2", *server.flags())
    drafted = read_taskset("out")
    assert drafted.generated
    assert [loaded.task.id for loaded in drafted.tasks] == ["which-tag-comes-third", "after-rel-2"]
    assert "Wrote 2 of 2 tasks to out/taskset.yaml; dropped 7." in done.out
    assert "Tag rel-N." in str(server.calls[0].body)
    assert "held back" not in str(server.calls[0].body)
    taskset("validate", "out", "--strict")


def test_a_long_answer_is_checked_by_the_skills_own_term():
    skill = write_skill(Path("tags"), "Sign with `ship --signed`, as **Ada**.\n```\nrel_n(3)\n```")
    long = {"question": "How do I publish for Ada?", "sentence": "Sign it.", "wrong": "Ask Ada."}
    answers = [
        "You should always do it as Ada would do it.",
        "Ada says to use ship --signed for it.",
    ]
    with replying([long | {"answer": answer} for answer in answers]) as server:
        done = taskset("draft", skill, "--out", "out", "--count", "1", *server.flags())
    assert "too long" in done.err
    with StandIn(lambda call: "No.") as server:
        card = cli("run", "--skill", skill, "--taskset", "out", *server.flags()).out
    assert r"/ship\s+\-\-signed/ as whole words" in unwrapped(card)
    assert (score("Run ship --signed."), score("Run ship, Ada.")) == (1, 0)


FILE = {"question": "Note the release in plan.txt.", "input_file": "plan.txt", "input": "Third."}
FILE |= {"file": "TAG", "content": "rel-3", "answer": "rel-", "wrong": "v3"}
COMMAND = {"question": "Publish it.", "input_file": "notes/a.txt", "input": "Ready."}
COMMAND |= {"command": "ship --signed", "answer": "--signed", "wrong": "ship"}
SECTIONS = {
    "Tags": "Name it so:\n```\nrel-N\n```",
    "Meetings": "Meet on Tuesdays, in the Juniper room.",
    "Shipping": "Always run `ship --signed`.",
    "Holidays": "Nobody releases in August.",
}
MINE = """# Ours.\r
name: mine\r
tasks:\r
- {id: room, prompt: Where do we meet?, grader: {kind: exact, contains: Juniper}}  # keep\r
"""


def write_sections():
    body = "\n\n".join(f"## {heading}\n\n{text}" for heading, text in SECTIONS.items())
    return write_skill(Path("skills/releases"), body, {"scripts/pack.py": "print()"})


def worker(call):
    if "You write tasks" in call.system:
        return json.dumps(dict(enumerate([FILE, COMMAND, GOOD], 1)))
    if call.tool_results or "rel-N" not in call.system:
        return "Done."
    if "third" in call.prompt:
        return "rel-3"
    wrote = tool("write_file", path="TAG", content="rel-3")
    return wrote if "Note" in call.prompt else tool("bash", command="ship --signed")


@pytest.mark.system
def test_three_commands_lead_from_no_tasks_to_a_flagged_card():
    need_sandbox()
    write_sections()
    with StandIn(worker) as server:
        cli("init")
        drafted = cli("taskset", "draft", "--count=3", *server.flags()).out
        words = drafted.partition("Next: upliftbench ")[2].split()
        assert words == ["run", *server.flags()]
        run = json.loads(cli(*words, "--format=json").out)["tier1"]
    assert (run["n_tasks"], run["uplift_pp"], "generated-tasks" in run["flags"]) == (3, 100, True)
    assert "done\n" in [call.last for call in server.calls]


def test_drafts_join_a_set_as_it_was_typed_and_go_for_sections_that_it_lacks():
    write(Path("out"), {"taskset.yaml": MINE})
    with replying([FILE, COMMAND, GOOD]) as server:
        taskset("draft", write_sections(), "--out", "out", "--count", "3", *server.flags())
    asked = server.calls[0].last.partition("Write:")[2]
    assert re.findall(r'a (\w+).* "## (\w+)', asked) == [
        ("file", "Tags"),
        ("command", "Shipping"),
        ("question", "Holidays"),
    ]
    joined = read_taskset("out")
    assert (joined.generated, [len(one.fixture) for one in joined.tasks]) == (True, [0, 1, 1, 0])
    text = Path("out/taskset.yaml").read_bytes().decode()
    assert text.replace("generated: true\r\n", "").startswith(MINE)


@pytest.mark.parametrize(
    ("proposal", "why"),
    [
        (FILE | {"file": "../TAG"}, "is no file in the workspace"),
        (FILE | {"input": "It is rel-3."}, "gives the answer away"),
        (FILE | {"content": "v3", "answer": "v3", "wrong": "3"}, "is not in the skill"),
        (FILE | {"content": "3"}, "example lacks its answer"),
        (COMMAND | {"command": "python scripts/pack.py --signed"}, "only the skill's arm has"),
        (COMMAND | {"wrong": "ship --signed -f"}, "the wrong example passes"),
    ],
)
def test_a_task_with_files_must_need_the_skill_and_be_fair(proposal, why):
    with replying([proposal, GOOD]) as server:
        assert why in taskset("draft", write_sections(), "--count", "1", *server.flags()).err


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
    with replying([GOOD]) as server:
        assert why in refused("draft", skill, "--out", "out", *server.flags())
    assert not server.calls


def test_a_model_that_proposes_nothing_valid_is_given_up_on(skill):
    with replying("Sure!") as server:
        assert "no task that validates" in refused("draft", skill, "--count", "1", *server.flags())
    assert len(server.calls) == 3
    assert not Path("drafted-tasks").exists()


def test_tasks_that_were_paid_for_survive_a_fault(skill):
    with replying([GOOD], Error(500)) as server:
        taskset("draft", skill, "--out", "out", "--retries", "0", *server.flags(), code=3)
    assert len(read_taskset("out").tasks) == 1


def test_a_small_model_gets_one_short_passage_a_call_and_few_chances():
    body = "\n".join(f"Rule {n}: never move a tag once it is pushed." for n in range(200))
    asked = []
    drafter = Drafter(
        read_package(write_skill(Path("long"), body)).skills,
        SMALL,
        lambda turns, schema: asked.append((turns[-1], schema["required"])) or "{",
        print,
    )
    drafter.draft(50)
    assert len({text for text, _ in asked}) == len(asked) == SMALL.most_fruitless
    assert all(len(text) < 700 and keys == ["1"] for text, keys in asked)


def test_drafts_ask_for_short_replies_and_a_second_drafting_still_knows_them():
    skill = write_sections()
    with replying([FILE, COMMAND, GOOD]) as server:
        taskset("draft", skill, "--out", "out", "--count", "3", *server.flags())
    endings = [one.task.prompt.split()[-1] for one in read_taskset("out").tasks]
    assert endings == ["short.", "short.", "two."]
    with replying([FILE, COMMAND, GOOD]) as server:
        again = taskset("draft", skill, "--out", "out", *server.flags(), code=2)
    assert again.err.count("it repeats a task") == 3 * len(server.calls) > 0


@pytest.mark.parametrize("answer", ["publish", "ship --force", "Ready"])
def test_poor_words_to_check_for_give_way_to_a_term_of_the_skill(answer):
    with replying([COMMAND | {"answer": answer}]) as server:
        taskset("draft", write_sections(), "--out", "out", "--count", "1", *server.flags())
    [check] = read_taskset("out").tasks[0].task.grader
    assert re.search(check.pattern, "ship --signed") and not re.search(check.pattern, "ship")


def test_a_small_models_rewording_of_a_task_is_dropped(skill):
    drafts = iter([GOOD, GOOD | {"question": "And the tag after the second?"}] * 3)
    said = []
    drafter = Drafter(
        read_package(skill).skills, SMALL, lambda *_: json.dumps({1: next(drafts)}), said.append
    )
    drafter.draft(2)
    assert (len(drafter.tasks), "checks for the same words" in said[3]) == (1, True)
