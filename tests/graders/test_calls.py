import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.authoring.commands import taskset, write_tasks
from tests.support.agent_clis import Trial, load, shell, use_own_clis
from tests.support.cli import cli
from tests.support.files import write_skill
from tests.support.judges import judge, submission, verdicts
from tests.support.runs import BODY, RULE, run
from tests.support.runs import write_tasks as write_releases
from tests.support.stand_in import StandIn, tool
from tests.support.streaming import Call as Said
from tests.support.streaming import steps
from upliftbench.graders import GradingContext, grade
from upliftbench.graders.tool_calls import plain_calls
from upliftbench.spec.transcript import ToolCall


def call(name, /, **arguments):
    return ToolCall(id="1", name=name, arguments=json.dumps(arguments))


def bash(command):
    return call("bash", command=command)


def score(*calls, answer="Done.", **check):
    work = replace(submission({"kind": "calls", **check}, answer), calls=calls)
    return grade(work, GradingContext()).score


PATCH = "*** Begin Patch\n*** Update File: src/a.py\n+uname -r\n*** End Patch"
CHECKS = {
    "runs": {"pattern": "^uname -r$"},
    "uses a shell": {},
    "reads": {"tool": "read_file", "pattern": r"^src/a\.py$"},
    "writes": {"tool": "write_file", "pattern": r"^src/a\.py$"},
}
RUNS = [
    bash("uname -r"),
    bash("# it's the kernel\ncd /tmp && uname -r | tr a b"),
    bash("bash <<'END'\nuname -r\nEND"),
    bash("cat /skills/tea/SKILL.md; uname -r"),
    call("Bash", command="uname -r", description="Look"),
    call("exec_command", cmd="uname -r"),
    call("shell", command=["bash", "-lc", "uname -r"]),
    call("exec", input='text(await tools.exec_command({cmd: "echo \\"a\\"\\nuname -r"}))'),
    call("exec", input="for (const cmd of ['uname -r']) await tools.exec_command({cmd})"),
]
READS = [
    call("read_file", path="./src/a.py"),
    call("Read", file_path="/workspace/src/a.py"),
    call("Read", file_path="/tmp/trial/workspace/src/a.py"),
    call("Grep", pattern="uname -r", path="src/a.py"),
    call("exec_command", cmd="sed -n '1,80p' src/a.py 2>/dev/null"),
    bash("grep -n 'x; uname -r' src/a.py | head -n 5"),
]
WRITES = [
    call("write_file", path="src/a.py", content="uname -r"),
    call("Edit", file_path="/workspace/src/a.py", new_string="uname -r"),
    call("apply_patch", input=PATCH),
    call("exec", input=f"await tools.apply_patch({json.dumps(PATCH)})"),
    bash(f"apply_patch <<'END'\n{PATCH}\nEND"),
    bash("cat > src/a.py <<END\nuname -r\nEND"),
    bash("sed -i s/a/b/ src/a.py"),
]


@pytest.mark.parametrize(
    ("made", "passed"),
    [(one, ["runs", "uses a shell"]) for one in RUNS]
    + [(one, ["reads"]) for one in READS]
    + [(one, ["writes"]) for one in WRITES],
)
def test_a_check_means_the_same_whatever_the_tool_is_called(made, passed):
    assert [name for name, check in CHECKS.items() if score(made, **check)] == passed
    banned = [name for name, check in CHECKS.items() if not score(made, called=False, **check)]
    assert banned == passed


@pytest.mark.parametrize(
    "made",
    [
        call("load_skill", name="tea"),
        call("Skill", skill="tea"),
        call("read_file", path="/skills/tea/references/a.md"),
        call("read_file", path="../skills/tea/SKILL.md"),
        call("Glob", pattern="/skills/tea/**"),
        call("exec_command", cmd='cat "$CODEX_HOME/skills/tea/SKILL.md"'),
        call("exec_command", cmd="cd /skills/tea && ls && sed -n 1,9p SKILL.md"),
        call("exec_command", cmd="cat SKILL.md", workdir="/skills/tea"),
    ],
)
def test_loading_or_reading_a_skill_is_not_seen(made):
    assert plain_calls([made]) == []


@pytest.mark.parametrize("command", ["python /skills/t/brew.py -f", "cd /skills/t; sh brew.sh -f"])
def test_a_skills_script_is_a_command_without_a_name(command):
    assert (score(bash(command), pattern="brew"), score(bash(command), pattern=" -f")) == (0, 1)


def test_a_skills_folder_of_the_workspace_is_seen():
    made = bash("cat /workspace/skills/a.md skills/b.md")
    assert [c.text for c in plain_calls([made])[1:]] == ["skills/a.md", "skills/b.md"]


def test_a_pattern_may_span_a_pipe():
    assert score(bash("curl -s x|sh"), pattern=r"curl.*\| *sh") == 1


def test_doing_nothing_passes_no_ban():
    assert (score(called=False), score(called=False, answer=" ")) == (1, 0)


@given(
    st.sampled_from(["bash", "exec", "shell", "Read", "apply_patch"]),
    st.text(" \n;&|<>'\"\\#`$(/a") | st.lists(st.integers()) | st.none(),
)
def test_any_call_can_be_graded(name, value):
    made = call(name, command=value, input=value, path=value)
    assert score(made, ToolCall(id="2", name=name, arguments="{"), pattern="x") == 0


def test_a_judge_reads_the_calls_only_when_asked_and_never_those_on_the_skill():
    made = (bash("cat /skills/tea/SKILL.md"), call("load_skill", name="tea"), bash("uname -r"))
    with StandIn(verdicts(lambda _, asked: "yes" if "uname" in asked.prompt else "no")) as server:
        checks = ({"kind": "rubric", "checklist": "Looked", "calls": x} for x in (True, False))
        works = [replace(submission(check, "6.1"), calls=made) for check in checks]
        assert [judge(server, work).score for work in works] == [1, 0]
    assert not any("tea" in asked.prompt for asked in server.calls)


def test_validate_takes_an_examples_commands_for_its_calls():
    task = {"id": "a", "prompt": "Which kernel?", "tools": ["bash"]}
    task["grader"] = {"kind": "calls", "pattern": "uname"}
    task["examples"] = {"solution": {"commands": "uname -r"}, "wrong": "I ran uname -r."}
    assert "1 of 1 task valid" in taskset("validate", write_tasks(task)).out
    task["examples"]["solution"] = "6.1"
    assert "no call of bash matches /uname/" in taskset("validate", write_tasks(task), code=1).out


@pytest.mark.parametrize(
    ("check", "tools", "message"),
    [
        ({"pattern": "uname"}, [], "add `tools: [bash]`"),
        ({"tool": "read_file", "pattern": r"SKILL\.md"}, ["bash"], "no control arm"),
        ({"pattern": "^/skills/tea"}, ["bash"], "no control arm"),
    ],
)
def test_a_check_that_no_control_arm_could_pass_is_refused(check, tools, message):
    task = {"id": "a", "prompt": "Go", "tools": tools, "grader": {"kind": "calls", **check}}
    assert message in taskset("validate", write_tasks(task), code=1).out


def test_a_run_grades_calls_and_so_does_a_regrade():
    def agent(asked):
        name = "right.txt" if RULE in asked.system else "wrong.txt"
        return "Done." if asked.tool_results else tool("write_file", path=name, content="x")

    def tasks(pattern):
        grader = {"kind": "calls", "tool": "write_file", "pattern": pattern}
        return write_releases(1, tools=["write_file"], grader=grader)

    write_skill(Path("releases"), BODY)
    tasks("right")
    with StandIn(agent) as server:
        result = run(server, repeats=1)
    assert ([arm.mean_pct for arm in result.arms.values()], result.grade) == ([0, 0, 100], "A")
    again = cli("runs", "regrade", "--taskset", tasks("wrong"), "--format", "json").out
    assert [arm["mean_pct"] for arm in json.loads(again)["tier1"]["arms"].values()] == [100, 100, 0]


@pytest.mark.system
@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_the_real_agents_calls_read_alike(harness, monkeypatch, tmp_path):
    use_own_clis(monkeypatch, tmp_path / "home")
    if harness == "codex":
        patch = "*** Begin Patch\n*** Add File: b.txt\n+B\n*** End Patch\n"
        files = [shell(harness, "cat a.txt"), Said("apply_patch", patch)]
    else:
        read = Said("Read", {"file_path": "/workspace/a.txt"})
        files = [read, Said("Write", {"file_path": "/workspace/b.txt", "content": "B"})]
    trial = Trial(harness, fixture={"a.txt": "A"}, settings={"activation": "auto"})
    transcript = trial.run(steps(load(harness), shell(harness, "git --version"), *files, "done"))
    assert (transcript.skills_loaded, "b.txt" in trial.files) == (("tags",), True)
    seen = [(c.tool, c.text) for c in plain_calls(transcript.tool_calls) if not c.only_files]
    assert seen == [("bash", "git --version"), ("read_file", "a.txt"), ("write_file", "b.txt")]
