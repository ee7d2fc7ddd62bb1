"""The real agent CLIs, installed from npm into a cache folder, and one trial run in them."""

import os
import subprocess
import threading
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.needs import missing, program, require_mark
from tests.support.streaming import Call, streaming_stand_in
from upliftbench.endings import ending_of
from upliftbench.harnesses.acp.agents import AGENTS
from upliftbench.harnesses.base import Assignment, Recording, harness_for
from upliftbench.harnesses.claude_code import ClaudeCode
from upliftbench.harnesses.codex import Codex
from upliftbench.models.base import Endpoint
from upliftbench.models.caller import Caller, CallRules
from upliftbench.models.connection import connect
from upliftbench.models.names import parse_model
from upliftbench.skills.read import parse_skill
from upliftbench.spec.experiment import Payload, Setup
from upliftbench.spec.limits import Limits
from upliftbench.spec.protocol import DEFAULT_REASONING_TOKENS
from upliftbench.spec.tree import File
from upliftbench.workspace.sandbox import sandbox_problem
from upliftbench.workspace.trial import open_workspace

KEY = "sk-dummy-0a1b2c3d4e5f"
MODELS = {"claude-code": "anthropic:claude-sonnet-4-5", "codex": "openai:gpt-5.5"}
MODELS |= {"gemini-cli": "google:gemini-3.5-flash", "opencode": "openai:m", "copilot": "openai:m"}
PROGRAMS = {"claude-code": ClaudeCode.program, "codex": Codex.program}
PROGRAMS |= {name: entry.program for name, entry in AGENTS.items()}
ALL_TOOLS = ("read_file", "write_file", "bash")
BODY = "# Tags\n\nEvery release tag starts with the word heron."
CACHE = Path(os.environ.get("UPLIFT_TEST_CACHE") or user_cache_path("upliftbench-tests"))
_SYSTEM_PROGRAMS = (
    "bwrap",
    "node",
    "git",
    "bash",
    "sh",
    "env",
    "cat",
    "chmod",
    "rm",
    "sleep",
    "grep",
    "rg",
)


def need_sandbox():
    require_mark()
    if problem := sandbox_problem():
        missing(problem)


@cache
def cli_path():
    """A PATH with our own CLIs and a few system programs, so no other can be found."""
    pins = [f"{p.package}@{p.tested_version}" for p in PROGRAMS.values()]
    folder = CACHE / "-".join(["clis", *(p.tested_version for p in PROGRAMS.values())])
    system = {name: program(name) for name in _SYSTEM_PROGRAMS}
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            command = [program("npm"), "install", "--prefix", folder, "--ignore-scripts", *pins]
            done = subprocess.run([*command, "--no-audit"], capture_output=True, text=True)
            if done.returncode:
                missing(f"the agent CLIs need a connection to npm: {done.stderr[-300:]}")
            for name, script in {
                "claude-code": "install.cjs",
                "opencode": "postinstall.mjs",
            }.items():
                placer = folder / "node_modules" / PROGRAMS[name].package / script
                env = {"HOME": str(folder), "PATH": "/usr/bin:/bin"}
                subprocess.run([system["node"], placer], env=env, check=True)
            (folder / "installed").touch()
        (folder / "system").mkdir(exist_ok=True)
        for name, path in system.items():
            if not (folder / "system" / name).is_symlink():
                (folder / "system" / name).symlink_to(path)
    return os.pathsep.join(map(str, [folder / "node_modules" / ".bin", folder / "system"]))


def checked_once(check, folder):
    """Wrap the check of a CLI's version and flags, so that workers share what our CLIs said."""

    def shared(cli, installed, sandbox, image):
        is_ours = installed and installed.executable.is_relative_to(CACHE.resolve())
        if not (is_ours and cli in PROGRAMS.values()):
            return check(cli, installed, sandbox, image)
        kept = folder / f"{cli.name}-{cli.tested_version}-{sandbox}"
        with FileLock(f"{kept}.lock"):
            if not kept.exists():
                kept.write_text(check(cli, installed, sandbox, image))
            return kept.read_text()

    return shared


def use_own_clis(monkeypatch, home):
    need_sandbox()
    monkeypatch.setenv("PATH", cli_path())
    home.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))


def skill_md(name, body, more=""):
    return f"---\nname: {name}\ndescription: Says how {name} are named.\n{more}---\n\n{body}\n"


def tree(files):
    return {name: f if isinstance(f, File) else File(f.encode()) for name, f in files.items()}


def skill(name="tags", body=BODY, more="", files=None):
    return parse_skill(tree({"SKILL.md": skill_md(name, body, more), **(files or {})}), name)


def shell(harness, command):
    if harness == "codex":
        return Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})
    name = {"claude-code": "Bash", "gemini-cli": "run_shell_command"}.get(harness, "bash")
    return Call(name, {"command": command, "description": "Run it."})


def write_file(harness, path, text):
    return {
        "gemini-cli": Call("write_file", {"file_path": path, "content": text}),
        "opencode": Call("write", {"filePath": path, "content": text}),
        "copilot": Call("create", {"path": f"/workspace/{path}", "file_text": text}),
    }[harness]


def load(harness, name="tags"):
    if harness == "codex":
        return shell(harness, f"cat $CODEX_HOME/skills/{name}/SKILL.md")
    tool = {"claude-code": "Skill", "gemini-cli": "activate_skill"}.get(harness, "skill")
    return Call(tool, {"skill" if harness in ("claude-code", "copilot") else "name": name})


@dataclass
class Trial:
    """One trial, without the runner. After `run`, `seen` and `files` hold what came of it."""

    harness: str
    skills: tuple = field(default_factory=lambda: (skill(),))
    tools: tuple = ALL_TOOLS
    fixture: dict = field(default_factory=dict)
    limits: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    workspace: dict = field(default_factory=dict)
    model: str | None = None
    effort: str | None = None
    retries: int = 1
    price: object = None
    ledger: object = None
    afterwards: str = ""
    stop: threading.Event = field(default_factory=threading.Event)

    def run(self, script, *prompts):
        with streaming_stand_in(script) as server:
            self.seen = server.seen
            spec = parse_model(self.model or MODELS[self.harness], server.url)
            spec = spec.model_copy(update={"effort": self.effort})
            settings = {"reasoning_tokens": DEFAULT_REASONING_TOKENS} | self.settings
            setup = Setup(model=spec, harness=self.harness, **settings)
            endpoint = Endpoint(spec, spec.base_url, None if setup.use_login else KEY)
            connection = connect(endpoint, self.price, 1)
            caller = Caller(connection, CallRules(self.ledger, self.retries, self.stop), setup)
            with open_workspace(
                tree(self.fixture),
                skills=self.skills,
                limits=Limits(**self.limits),
                sandbox=setup.sandbox_name,
                stop=self.stop,
                **self.workspace,
            ) as workspace:
                transcript = self._talk(setup, workspace, caller, prompts or ["Name the tag."])
                if self.afterwards:
                    workspace.run(self.afterwards, 20)
                self.files = workspace.snapshot()
        return transcript

    def _talk(self, setup, workspace, caller, prompts):
        tools = self.tools if setup.activation == "forced" else ("load_skill", *self.tools)
        assignment = Assignment(setup, Payload(self.skills), tools, Limits(**self.limits))
        recording = Recording(assignment.limits, caller)
        try:
            with harness_for(self.harness).start(assignment, workspace, recording) as agent:
                for prompt in prompts:
                    agent.send(prompt)
        except Exception as error:
            end = ending_of(error, recording.turns)
            return recording.transcript(end)
        return recording.transcript()
