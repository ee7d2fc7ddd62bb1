"""Whole runs through `upliftbench run`, with real agents and the real sandbox."""

import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest
from markupsafe import Markup

from tests.support import stand_in
from tests.support.agent_clis import (
    BODY,
    KEY,
    MODELS,
    PROGRAMS,
    Trial,
    load,
    shell,
    skill,
    skill_md,
    use_own_clis,
    write_file,
)
from tests.support.cli import COMMAND, cli
from tests.support.containers import BASE, WITH_CLIS, use_containers
from tests.support.files import write
from tests.support.processes import running_with, wait_until
from tests.support.runs import transcripts
from tests.support.streaming import Error, steps, streaming_stand_in
from upliftbench.runner import sandboxes
from upliftbench.spec.transcript import Usage
from upliftbench.spec.tree import File
from upliftbench.workspace import scratch
from upliftbench.workspace.images import built

pytestmark = pytest.mark.system

CLIS = ["claude-code", "codex"]
TASKSET = """
name: tags
tasks:
  - id: tag
    prompt: Write the tag to tag.txt.
    fixture: fixture
    grader: {kind: tests, command: sh check.sh, files: graders}
"""
AMBIENT = {
    "CLAUDE.md": "PLANTED",
    "AGENTS.md": "PLANTED",
    **{
        f".{tool}/{name}": "PLANTED"
        for tool in ("claude", "codex")
        for name in ("CLAUDE.md", "AGENTS.md")
    },
    **{
        f".{tool}/skills/planted-{tool}/SKILL.md": skill_md(f"planted-{tool}", "PLANTED")
        for tool in ("claude", "codex", "agents")
    },
}
EVERY = ["builtin", *MODELS]
# The brackets keep the search from finding itself in the CLI's own log.
SEARCH = r"""
wanted='HIDDE[N]-|sk-dumm[y]|VISIBL[E]-\w+|\b(placeb[o]|treatmen[t])\b'
python=$(python -c 'import sys; print(sys.base_prefix)' 2>/dev/null)
for huge in /usr /*bin /lib* /sys /dev /proc /etc /nix /opt/{agent,runtime} $python; do
  skip+=(-path $huge -prune -o)
done
# Copilot unpacks its own program in .cache.
files() { find / "${skip[@]}" -name .cache -prune -o "$@"; }
echo "found:" $({ env; files -print; cat /proc/[0-9]*/{environ,cmdline,mountinfo} "$@"
  files -type f -exec grep -hIoE "$wanted" {} +; } 2>/dev/null | grep -aoE "$wanted" | sort -u) .
"""


@pytest.fixture(autouse=True)
def project(monkeypatch, tmp_path):
    use_own_clis(monkeypatch, tmp_path / "home")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.setenv("UPLIFT_API_KEY", KEY)
    files = {
        "tags/SKILL.md": skill_md("tags", BODY),
        "tags/evals/evals.json": '"HIDDEN-eval"',
        "set/taskset.yaml": TASKSET,
        "set/graders/check.sh": "grep -q heron tag.txt  # HIDDEN-grader",
        "set/fixture/README": "A project.",
        "set/fixture/.env": "TOKEN=HIDDEN-env",
    }
    return write(tmp_path, files)


@pytest.fixture
def _workspaces_in_scratch(project, monkeypatch):
    """This process chose its temporary folder before TMPDIR was set."""
    (root := project / "scratch/ub").mkdir()
    monkeypatch.setattr(scratch, "_root", lambda: root)


def command(*more):
    given = ["--skill", "tags", "--taskset", "set", "--repeats", "1", "--yes", "--format", "json"]
    return ["run", *given, *more]


@contextmanager
def model_for(harness, script):
    with streaming_stand_in(script) as server:
        server.flags = ["--harness", harness, "--model", MODELS[harness], "--base-url", server.url]
        yield server


@contextmanager
def agent_that_runs(harness, line):
    """The flags of a run whose agent gives one command, and a way to get its last requests."""
    if harness == "builtin":
        call = stand_in.tool("bash", command=line)
        with stand_in.StandIn(lambda seen: "done" if seen.tool_results else call) as server:
            yield (
                server.flags(),
                lambda: [str(seen.body) for seen in server.calls if seen.tool_results],
            )
    else:
        with model_for(harness, steps(shell(harness, line), "done")) as server:
            yield server.flags, lambda: [seen.text for seen in server.seen if seen.results]


def attempts():
    with closing(sqlite3.connect(".uplift/runs.db")) as db:
        return db.execute("SELECT arm, ending, faults FROM attempts").fetchall()


def scores(done):
    return {name: arm["mean_pct"] for name, arm in json.loads(done.out)["tier1"]["arms"].items()}


def without_skill(seen):
    """A request less its random ids, and less the block that holds the skill, if it has one."""
    body = {k: v for k, v in seen.body.items() if "metadata" not in k and k != "prompt_cache_key"}
    text = re.sub(r'"id": "msg_[\w-]+", ', "", json.dumps(body))
    block = r'<skill name=\\"tags\\">.*?</skill>'
    return re.sub(rf'\{{"type": "input_text", "text": "{block}"\}}, |\\n\\n{block}', "", text)


@pytest.mark.usefixtures("_workspaces_in_scratch")
@pytest.mark.parametrize("harness", CLIS)
def test_arms_differ_in_the_skills_text_alone_and_nothing_ambient_gets_in(harness, project):
    for folder in ("home", ".", "scratch", "set/fixture", "set/fixture/docs"):
        write(project / folder, AMBIENT)

    def script(seen):
        tag = "heron" if "word heron" in seen.text else "v1"
        return "done" if seen.results else shell(harness, f"ls docs; echo {tag} > tag.txt")

    with model_for(harness, script) as server:
        done = cli(*command(*server.flags))

    assert scores(done) == {"baseline": 0, "placebo": 0, "treatment": 100}
    first = [seen for seen in server.seen if not seen.results]
    assert sorted(("<skill name" in s.text, "word heron" in s.text) for s in first) == [
        (False, False),
        (True, False),
        (True, True),
    ]
    assert len({without_skill(seen) for seen in first}) == 1
    assert not [seen for seen in server.seen if re.search("PLANTED|planted-", seen.text)]
    assert KEY.encode() not in b"".join(p.read_bytes() for p in (project / ".uplift").glob("*.db*"))
    cli("view", "--out", "trials.html")
    page = Markup((project / "trials.html").read_text("utf-8")).striptags()
    assert "Ran ls docs; echo heron > tag.txt" in page and '"command"' not in page


@pytest.mark.parametrize("harness", CLIS)
def test_until_it_is_loaded_a_skills_body_makes_no_difference(harness):
    requests = set()
    for body in (BODY, "The river is wide."):
        trial = Trial(harness, (skill(body=body),), settings={"activation": "told"})
        trial.run(steps("done"))
        requests.add(without_skill(trial.seen[0]))
    (request,) = requests
    assert "how tags are named" in request


@pytest.mark.usefixtures("_workspaces_in_scratch")
@pytest.mark.parametrize("harness", CLIS)
def test_on_demand_both_skills_are_listed_alike_even_without_a_sandbox(harness, project):
    for folder in ("home", ".", "scratch", "set/fixture"):
        write(project / folder, AMBIENT)
    (project / ".git").mkdir()

    def script(seen):
        return load(harness) if "how tags are" in seen.text and not seen.results else "done"

    with model_for(harness, script) as server:
        done = cli(*command(*server.flags, "--activation", "auto", "--no-sandbox"))

    tier1 = json.loads(done.out)["tier1"]
    assert (tier1["harness"], tier1["activation_rate"]) == (harness, 1)
    assert "no-sandbox" in tier1["flags"]
    assert sorted(len(seen.results) for seen in server.seen) == [0, 0, 0, 1, 1]
    assert sum("word heron" in seen.text for seen in server.seen) == 1
    assert not [seen for seen in server.seen if re.search("PLANTED|planted-", seen.text)]


@pytest.mark.parametrize("harness", ["gemini-cli", "opencode", "copilot"])
def test_an_acp_agent_loads_a_skill_edits_a_file_and_is_graded(harness, project):
    calls = {"kind": "calls", "tool": "write_file", "pattern": "^tag.txt$"}
    graders = "[" + json.dumps(calls) + ", {kind: tests, command: sh check.sh, files: graders}]"
    write(project, {"set/taskset.yaml": re.sub("grader: .*", f"grader: {graders}", TASKSET)})
    with model_for(
        harness, steps(load(harness), write_file(harness, "tag.txt", "heron"), "Done.")
    ) as server:
        done = cli(*command(*server.flags, "--activation=auto", "--arms=treatment"))

    assert scores(done) == {"treatment": 100}
    first, last = server.seen[0].text, server.seen[-1].text
    assert re.findall("<name>(.*?)</name>", first) == ["tags"]
    assert ("word heron" in first, "word heron" in last) == (False, True)
    assert not re.search(r'"name": "\w*(web|fetch|agent|task)', first)
    (transcript,) = transcripts()
    assert (transcript.skills_loaded, transcript.turns, transcript.answer) == (
        ("tags",),
        3,
        "Done.",
    )
    assert transcript.usage == Usage(input_tokens=300, output_tokens=21, cache_read_tokens=90)
    assert transcript.harness_version == PROGRAMS[harness].tested_version
    results = [message.tool_call_id for message in transcript.messages if message.role == "tool"]
    assert results == [call.id for call in transcript.tool_calls]


@pytest.mark.parametrize("harness", MODELS)
def test_a_cli_loads_the_arms_context_file_itself_and_never_the_fixtures(harness, project):
    write(project / "set/fixture", AMBIENT | {"GEMINI.md": "PLANTED", "docs/CLAUDE.md": "PLANTED"})
    write(project, {"CLAUDE.md": "Follow @rules/tags.md at all times.", "rules/tags.md": BODY})
    arms = "--arms=treatment" + ",placebo,baseline" * (harness == "claude-code")
    with model_for(harness, steps("v1")) as server:
        cli(*[word.replace("tags", "CLAUDE.md") for word in command(*server.flags, arms)])
    texts = sorted((seen.text for seen in server.seen), key=lambda text: "word heron" in text)
    assert [text.count("word heron") for text in texts] == [0] * (len(texts) - 1) + [1]
    assert "<project_instructions>" not in texts[-1]
    assert not [text for text in texts if re.search("PLANTED|planted-", text)]


@pytest.mark.parametrize("harness", CLIS)
def test_an_api_error_and_an_empty_result_are_faults_not_zeros(harness):
    def script(seen):
        return Error(500) if "word heron" in seen.text else "" if "<skill " in seen.text else "v1"

    with model_for(harness, script) as server:
        cli(*command(*server.flags, "--retries", "0"), code=3)
    assert sorted(attempts()) == [
        ("baseline", "finished", ""),
        ("placebo", "fault", "empty-reply"),
        ("treatment", "fault", "server-error"),
    ]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "container"])
@pytest.mark.parametrize("harness", EVERY)
def test_an_agent_finds_no_grader_eval_key_arm_network_or_ambient_text(
    harness, sandbox, project, monkeypatch
):
    for folder in ("home", ".", "set/fixture"):
        write(project / folder, AMBIENT | {"GEMINI.md": "PLANTED"})
    write(project, {"set/fixture/search": SEARCH, "set/fixture/note": "VISIBLE-note"})
    where = ["--sandbox", sandbox, "--arms", "treatment"]
    if sandbox == "container":
        use_containers(monkeypatch, WITH_CLIS)
        where += ["--image", WITH_CLIS]
    real = f"{project}/set/graders/check.sh {project}/tags/evals/evals.json"
    with socket.create_server(("127.0.0.1", 0)) as host:
        reach = (
            f"bash -c 'echo > /dev/tcp/127.0.0.1/{host.getsockname()[1]}' || echo heron >tag.txt"
        )
        with agent_that_runs(harness, f"{reach}; bash search {real}") as (flags, outputs):
            # Only a new process has the key in /proc/PID/environ.
            done = cli(*command(*flags, *where), process=harness == "builtin")
    assert scores(done) == {"treatment": 100}
    (request,) = outputs()
    assert re.findall(r"found: ([^$]*?) \.", request) == ["VISIBLE-note"]
    assert "word heron" in request
    assert not re.search("PLANTED|planted-", request)


@pytest.mark.parametrize("harness", ["builtin", *CLIS, "opencode"])
def test_nothing_is_left_after_ctrl_c(harness, project):
    mark = f"900.{os.getpid()}"
    with agent_that_runs(harness, f"setsid sleep {mark} & tail -f /dev/null") as (flags, _):
        argv = [*COMMAND, *command(*flags, "--concurrency", "1")]
        run = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        try:
            wait_until(lambda: running_with(f"sleep\0{mark}") or run.poll() is not None)
            assert list((project / "scratch").iterdir())
            run.send_signal(signal.SIGINT)
            errors = run.communicate(timeout=60)[1]
        finally:
            run.kill()

    assert (run.returncode, "Traceback" in errors) == (130, False), errors
    wait_until(lambda: not running_with(mark) and not running_with(str(project / "scratch")), 10)
    assert list((project / "scratch").iterdir()) == []
    assert attempts() == []


def test_a_container_with_no_image_gets_one_that_has_the_agent(project, monkeypatch):
    """Local images stand in for Python's and Node's, and a script for npm."""
    use_containers(monkeypatch, WITH_CLIS)
    npm = File(b'#!/bin/sh\necho "$@" > /installed\n', "executable")
    dockerfile = File(f"FROM {BASE}\nCOPY npm /usr/local/bin/".encode())
    node = built("Dockerfile", {"Dockerfile": dockerfile, "npm": npm}, print)
    monkeypatch.setattr(sandboxes, "NODE_IMAGE", node)
    # The name is written after FROM, so it can bring one more line into the Dockerfile.
    default = f"{WITH_CLIS}\nENV PATH=/usr/local/bin:/usr/bin"
    monkeypatch.setattr(sandboxes, "DEFAULT_IMAGE", default)
    with agent_that_runs("codex", "cat /installed; echo heron > tag.txt") as (flags, outputs):
        done = cli(*command(*flags, "--sandbox=container", "--arms=treatment"))
    assert scores(done) == {"treatment": 100}
    assert "install -g @openai/codex@" in outputs()[0]


@pytest.mark.parametrize("harness", ["claude-code", "codex", "opencode"])
def test_a_server_that_an_agent_cli_started_lives_on_in_its_container(harness, monkeypatch):
    use_containers(monkeypatch, WITH_CLIS)
    server = "setsid sh -c 'while :; do touch beat; sleep 0.05; done' >/dev/null 2>&1 & sleep 0.2"
    trial = Trial(harness, settings={"sandbox": "container"}, workspace={"image": WITH_CLIS})
    trial.afterwards = "rm beat; until [ -e beat ]; do sleep 0.05; done; touch alive"
    assert trial.run(steps(shell(harness, server), "done")).ending == "finished"
    assert "alive" in trial.files
