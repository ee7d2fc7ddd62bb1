"""Run Claude Code, with none of the user's configuration and none of its own skills."""

import json
import re
from collections.abc import Sequence
from contextlib import nullcontext

from upliftbench.endings import Ended
from upliftbench.harnesses.agent_cli import messages_api
from upliftbench.harnesses.agent_cli.agent import (
    A_DAY_MS,
    DUMMY_KEY,
    CliAgent,
    Command,
    ProgramFailed,
    cli_capabilities,
)
from upliftbench.harnesses.agent_cli.conversation import SkillWatch
from upliftbench.harnesses.agent_cli.gateway import Gateway
from upliftbench.harnesses.agent_cli.logins import claude_login
from upliftbench.harnesses.agent_cli.program import Program
from upliftbench.harnesses.agent_cli.wire import Json, Part
from upliftbench.harnesses.base import Assignment, Recording
from upliftbench.harnesses.placeholders import install_plugins, plugin_folder
from upliftbench.harnesses.prompts import ROLE
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Setup
from upliftbench.spec.skill import PLUGIN_HOOKS
from upliftbench.workspace.trial import Workspace

CAPABILITIES = cli_capabilities(
    "anthropic",
    context_file="CLAUDE.md",
    parts=("skills", "context", "plugins"),
    fills_skills=True,
    logins=True,
    revision=2,
)
_ALWAYS = (
    "--print",
    "--output-format",
    "stream-json",
    "--verbose",
    "--strict-mcp-config",
)
_FLAGS = (
    *(word for word in _ALWAYS if word.startswith("--")),
    "--permission-mode",
    "--model",
    "--effort",
    "--tools",
    "--allowedTools",
    "--append-system-prompt",
    "--resume",
    "--setting-sources",
    "--plugin-dir",
)
_TOOLS = {
    "load_skill": "Skill",
    "read_file": "Read,Glob,Grep",
    "write_file": "Write,Edit",
    "bash": "Bash",
    "subagent": "Agent",
}
_SETTINGS = {
    "disableBundledSkills": True,
    "enabledPlugins": {
        "cc-plugin-plugin-authoring@builtin": False,
        "cc-plugin-agents-md@builtin": False,
    },
}
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1",
    "DISABLE_DOCTOR_COMMAND": "1",
    # The one-hour cache costs more to write than the rate that we count.
    "FORCE_PROMPT_CACHING_5M": "1",
    # The gateway does the retrying, and says nothing until it has a whole reply.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "API_TIMEOUT_MS": str(A_DAY_MS),
    "API_FORCE_IDLE_TIMEOUT": "0",
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": str(A_DAY_MS),
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS": str(A_DAY_MS),
}
_LAUNCHED = re.compile(r"Launching skill: (\S+)")
_INJECTED = re.compile(r"Base directory for this skill: .*?([^/\\\n]+)\n")


class ClaudeCode(CliAgent):
    program = Program(
        name="claude",
        package="@anthropic-ai/claude-code",
        tested_version="2.1.358",
        flags=(((), _FLAGS),),
    )
    apis = (messages_api,)
    login = staticmethod(claude_login)

    def _install(self) -> list[str]:
        """Install the plugins and the skills, and return the plugins' folders.

        A plugin's skills are found within it, under its name.
        """
        workspace = self.workspace
        plugins = self.assignment.payload.plugins
        skills = self.assignment.skills
        if not self.session:
            install_plugins(workspace, plugins, skills)
        for plugin in plugins:
            if PLUGIN_HOOKS in plugin.files and self.assignment.setup.activation != "forced":
                self.recording.skills_loaded.append(f"{plugin.name} (hooks)")
        alone = [one for one in skills if not any(plugin.place_of(one) for plugin in plugins)]
        self.list_skills(workspace.state, "skills", alone)
        return [plugin_folder(workspace.skills_root, plugin) for plugin in plugins]

    @property
    def _asks_no_permission(self) -> bool:
        """Whether to bypass its permission checks.

        In any other mode it may not write files such as .npmrc, whatever the rules allow.
        That guard is kept only where nothing else confines it and it has no shell.
        """
        return self.workspace.sandboxed or "bash" in self.assignment.tools

    def prepare(self, gateway: Gateway) -> Command:
        assignment = self.assignment
        setup = assignment.setup
        # A skill can run commands as it loads, which must not get round a task that has no shell.
        settings = _SETTINGS | {"disableSkillShellExecution": "bash" not in assignment.tools}
        plugins = self._install()
        self.write_state("settings.json", json.dumps(settings | {"disableAllHooks": not plugins}))
        tools = ",".join(_TOOLS[name] for name in assignment.tools)
        arguments = [*_ALWAYS, f"--model={setup.model.id}", "--tools", tools]
        mode = "bypassPermissions" if self._asks_no_permission else "dontAsk"
        arguments += ["--permission-mode", mode]
        arguments += ["--allowedTools", tools, *(f"--plugin-dir={folder}" for folder in plugins)]
        arguments += ["--setting-sources", "user,project" if setup.context_file else "user"]
        # With nothing appended it introduces itself in other words, so every arm appends a line.
        extra = "\n\n".join(filter(None, [ROLE, self.instructions]))
        arguments += ["--append-system-prompt-file", self.write_state("extra", extra)]
        asks_to_think = setup.model.asks_to_think
        if asks_to_think:
            arguments += ["--effort", str(setup.model.effort)]
        if self.session:
            arguments += [f"--resume={self.session}"]
        output_cap = assignment.limits.output_tokens + (setup.reasoning_tokens or 0)
        env = {
            "CLAUDE_CONFIG_DIR": self.workspace.state,
            "ANTHROPIC_BASE_URL": gateway.url,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(output_cap),
            # Unlike the flag, this holds against a skill's own `effort`.
            "CLAUDE_CODE_EFFORT_LEVEL": str(setup.model.effort) if asks_to_think else "auto",
        }
        if self._asks_no_permission:
            env["IS_SANDBOX"] = "1"  # Without it, that mode is refused to root.
        if "subagent" in assignment.tools:
            env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
        if not setup.context_file:
            env["CLAUDE_CODE_DISABLE_CLAUDE_MDS"] = "1"
        if setup.use_login:
            # The gateway changes nothing of such a call, so the program must get these right.
            for family in ("HAIKU", "SONNET", "OPUS"):
                env[f"ANTHROPIC_DEFAULT_{family}_MODEL"] = setup.model.id
            env["CLAUDE_CODE_SUBAGENT_MODEL"] = setup.model.id
            if setup.model.effort == "none":
                env["MAX_THINKING_TOKENS"] = "0"
        else:
            env["ANTHROPIC_API_KEY"] = DUMMY_KEY
            # This line differs with the prompt and comes first, so a proxy could cache nothing.
            env["CLAUDE_CODE_ATTRIBUTION_HEADER"] = "0"
        return Command(arguments, _ENVIRONMENT | env)

    def notice_skills(self, part: Part, watch: SkillWatch) -> None:
        if part.call_id and part.tool != _TOOLS["load_skill"]:
            return  # any other tool may return a log that holds the same words
        pattern = _LAUNCHED if part.call_id else _INJECTED
        if found := pattern.match(part.text):
            watch.injected([found[1]])

    def conclude(self, events: Sequence[Json]) -> str:
        answer = ""
        for event in events:
            if event.get("subtype") == "init":
                self.session = event["session_id"]
                self.watch.offered(event["skills"])
            elif event.get("type") == "result":
                answer = event.get("result") or ""
                if event.get("permission_denials") and not self._asks_no_permission:
                    raise Ended("fault", "claude was denied a protected file; use a sandbox")
                # An API error has the subtype "success" too.
                if event.get("is_error"):
                    raise ProgramFailed(f"claude failed: {answer or event.get('errors')}")
        return answer


program = ClaudeCode.program
diagnose = program.diagnose


def require(setup: Setup) -> None:
    if setup.model.effort == "minimal":
        raise InputError("Claude Code has no --effort minimal; give none or low")
    ClaudeCode.require(setup)


def start(
    assignment: Assignment, workspace: Workspace | None, recording: Recording
) -> nullcontext[ClaudeCode]:
    return nullcontext(ClaudeCode(assignment, workspace, recording))
