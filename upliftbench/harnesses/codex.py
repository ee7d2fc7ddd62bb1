"""Run Codex, with none of the user's configuration and none of its own skills."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import tomli_w

from upliftbench.harnesses.agent_cli import responses_api
from upliftbench.harnesses.agent_cli.agent import (
    A_DAY_MS,
    DUMMY_KEY,
    CliAgent,
    Command,
    ProgramFailed,
    cli_capabilities,
)
from upliftbench.harnesses.agent_cli.conversation import SkillWatch, skills_among
from upliftbench.harnesses.agent_cli.gateway import Gateway
from upliftbench.harnesses.agent_cli.logins import codex_login
from upliftbench.harnesses.agent_cli.program import Installation, Program
from upliftbench.harnesses.agent_cli.wire import Json, Part
from upliftbench.harnesses.base import Assignment, Recording
from upliftbench.skills.listing import MAX_SKILL_FILE_BYTES
from upliftbench.spec.experiment import Setup
from upliftbench.workspace.trial import Workspace

_FLAGS = ("--json", "--skip-git-repo-check", "--ignore-rules")
_KEY_VARIABLE = "GATEWAY_KEY"
_OFF = (
    "apps",
    "plugins",
    "tool_suggest",
    "skill_mcp_dependency_install",
    "hooks",
    "memories",
    "multi_agent",
    "goals",
    "image_generation",
    "browser_use",
    "computer_use",
    "unbounded_connection_retries",
    "omit_skill_descriptions",
)
_SETTINGS = {
    "model_provider": "gateway",
    "approval_policy": "never",
    # Its own sandbox hides nothing from a command, and ours is already around it.
    "sandbox_mode": "danger-full-access",
    "web_search": "disabled",
    "project_root_markers": [],
    # A login shell resets PATH, and the task's stubs with it.
    "allow_login_shell": False,
    "check_for_update_on_startup": False,
    "analytics": {"enabled": False},
    "agents": {"enabled": False},
}
_PROVIDER = {
    "name": "gateway",
    "wire_api": "responses",
    # The gateway does the retrying, and says nothing until it has a whole reply.
    "request_max_retries": 0,
    "stream_max_retries": 0,
    "stream_idle_timeout_ms": A_DAY_MS,
}
_ROOT = re.compile(r"^- `(r\d+)` = `(.+)`$", re.MULTILINE)
_LISTED = re.compile(r"\(file: ([^\n]+/SKILL\.md)\)$", re.MULTILINE)
_INJECTED = re.compile(r"<skill>\s*<name>.*</name>\s*<path>(.+)</path>")


def _locate(path: Path) -> Installation:
    """Find the real program. npm's `codex` is a script that starts it from another package."""
    if path.suffix == ".js":
        package = path.parents[1]
        natives: list[Path] = []
        for scope in (package / "node_modules" / "@openai", package.parent):
            natives += sorted(scope.glob("codex*/vendor/*/*/codex"))
        path = (natives[0] if natives else path).resolve()
    bundle = path.parent.parent
    return Installation(path, bundle if (bundle / "codex-package.json").exists() else path)


CAPABILITIES = cli_capabilities("openai", context_file="AGENTS.md", logins=True)


class Codex(CliAgent):
    program = Program(
        name="codex",
        package="@openai/codex",
        tested_version="0.177.3",
        flags=((("exec", "resume"), _FLAGS),),
        locate=_locate,
    )
    apis = (responses_api,)
    login = staticmethod(codex_login)

    def prepare(self, gateway: Gateway) -> Command:
        setup = self.assignment.setup
        tools = self.assignment.tools
        workspace = self.workspace
        # It finds skills among the task's files, and has no one switch against that.
        files = workspace.snapshot() if self.session else workspace.start
        task_skills = [f"{workspace.root}/{path}" for path in skills_among(files)]
        self.list_skills(workspace.state, "skills", self.assignment.skills)
        key: Json
        if self.upstream.signs_itself:
            key = {"requires_openai_auth": True}
        else:
            key = {"env_key": _KEY_VARIABLE}
        features = dict.fromkeys(_OFF, False)
        # It reads files, and so loads skills, only through its shell.
        features["shell_tool"] = bool(tools)
        features["view_image"] = bool(tools)
        settings = _SETTINGS | {
            "model": setup.model.id,
            "model_reasoning_effort": setup.model.effort,
            "developer_instructions": self.instructions or None,
            "model_providers": {"gateway": _PROVIDER | key | {"base_url": gateway.url}},
            # By default it cuts a long file, and a twin differs from its file in bytes.
            "project_doc_max_bytes": MAX_SKILL_FILE_BYTES if setup.context_file else 0,
            "features": features,
            "skills": {
                "bundled": {"enabled": False},
                "config": [{"path": path, "enabled": False} for path in task_skills],
            },
        }
        if not (tools or workspace.sandboxed):
            settings["sandbox_mode"] = "read-only"
        given = {name: value for name, value in settings.items() if value is not None}
        self.write_state("config.toml", tomli_w.dumps(given))
        resume = ("resume", self.session) if self.session else ()
        env = {"CODEX_HOME": workspace.state, _KEY_VARIABLE: DUMMY_KEY}
        return Command(["exec", *resume, *_FLAGS, "-"], env)

    def as_typed(self, text: str) -> str:
        return text

    def notice_skills(self, part: Part, watch: SkillWatch) -> None:
        if part.call_id:
            return
        if part.text.startswith("<skills_instructions>"):
            roots = dict(_ROOT.findall(part.text))
            folders = []
            for listed in _LISTED.findall(part.text):
                # A listed path may begin with the short name of a root, such as r0.
                first, _, rest = listed.partition("/")
                folders.append(self._folder(f"{roots.get(first, first)}/{rest}"))
            watch.offered(folders)
        elif found := _INJECTED.match(part.text):
            watch.injected([self._folder(found[1])])

    def _folder(self, path: str) -> str:
        """Return the folder name of a skill in one of our two places. Any other keeps its path."""
        for root in (f"{self.workspace.skills_root}/", f"{self.workspace.state}/skills/"):
            if path.startswith(root):
                return path.removeprefix(root).partition("/")[0]
        return path

    def conclude(self, events: Sequence[Json]) -> str:
        answer = ""
        for event in events:
            match event:
                case {"type": "thread.started", "thread_id": str(thread)}:
                    self.session = thread
                case {"item": {"type": "agent_message", "text": str(text)}}:
                    answer = text
                case {"type": "turn.failed", "error": {"message": message}}:
                    raise ProgramFailed(f"codex failed: {message}")
        return answer


program = Codex.program
diagnose = program.diagnose


def require(setup: Setup) -> None:
    Codex.require(setup)


def start(
    assignment: Assignment, workspace: Workspace | None, recording: Recording
) -> nullcontext[Codex]:
    return nullcontext(Codex(assignment, workspace, recording))
