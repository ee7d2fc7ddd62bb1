"""These are the agents that we know by name, and how each is pointed at the gateway."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from upliftbench.harnesses.agent_cli.agent import A_DAY_MS, DUMMY_KEY, Command
from upliftbench.harnesses.agent_cli.program import Installation, Program
from upliftbench.spec.errors import InputError

Wire = Literal["chat", "responses", "messages"]


@dataclass(frozen=True)
class AgentSettings:
    """An agent's command is made from these settings.

    `tools` has the agent's own names for its tools. `write` puts a file in its home.
    """

    url: str
    model: str
    wire: Wire
    tools: list[str]
    skills: str
    write: Callable[[str, str], None]


@dataclass(frozen=True)
class AgentSpec:
    program: Program
    command: Callable[[AgentSettings], Command]
    tools: Mapping[str, str] = field(default_factory=dict)
    providers: tuple[str, ...] = ("openai", "anthropic", "google", "local")
    context_file: str = "AGENTS.md"


def _with_its_packages(path: Path) -> Installation:
    """A script from npm needs its dependencies, so the sandbox is shown its node_modules."""
    folders = [folder for folder in path.parents if folder.name == "node_modules"]
    if folders and path.suffix.endswith("js"):
        return Installation(path, root=folders[-1])
    return Installation(path, root=path)


def _gemini(given: AgentSettings) -> Command:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        # Each of these would make calls of its own, and the gateway does the retrying.
        "general": {"enableAutoUpdate": False, "maxAttempts": 1, "retryFetchErrors": False},
        "model": {"disableLoopDetection": True, "requestTimeoutMs": A_DAY_MS},
        "experimental": {"enableAgents": False},
        "tools": {"core": given.tools or ["none"], "disableLLMCorrection": True},
        "skills": {"disabled": ["skill-creator", "antigravity-support"]},
        "context": {"includeDirectories": [given.skills], "includeDirectoryTree": False},
        "advanced": {"autoConfigureMemory": False, "ignoreLocalEnv": True},
    }
    given.write(".gemini/settings.json", json.dumps(settings))
    env = {
        "GOOGLE_GEMINI_BASE_URL": given.url,
        "GEMINI_API_KEY": DUMMY_KEY,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
    return Command(["--acp", f"--model={given.model}"], env)


_OPENCODE_PACKAGES = {"chat": "openai-compatible", "responses": "openai", "messages": "anthropic"}
_OPENCODE_OFF = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")


def _opencode(given: AgentSettings) -> Command:
    provider = {
        "npm": f"@ai-sdk/{_OPENCODE_PACKAGES[given.wire]}",
        "options": {"baseURL": f"{given.url}/v1", "apiKey": DUMMY_KEY, "timeout": False},
        "models": {given.model: {}},
    }
    allowed: dict[str, object] = dict.fromkeys([*given.tools, "external_directory"], "allow")
    if "skill" in allowed:
        allowed["skill"] = {"*": "allow", "customize-opencode": "deny"}
    settings = {
        "provider": {"gateway": provider},
        "model": f"gateway/{given.model}",
        "permission": {"*": "deny", **allowed},
        "agent": {"title": {"disable": True}},
        "snapshot": False,
    }
    env = {f"OPENCODE_DISABLE_{name}": "true" for name in _OPENCODE_OFF}
    return Command(["acp", "--pure"], env | {"OPENCODE_CONFIG_CONTENT": json.dumps(settings)})


def _copilot(given: AgentSettings) -> Command:
    env = {
        "COPILOT_PROVIDER_BASE_URL": given.url,
        "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        "COPILOT_PROVIDER_TYPE": "anthropic" if given.wire == "messages" else "openai",
        "COPILOT_PROVIDER_WIRE_API": "responses" if given.wire == "responses" else "completions",
        "COPILOT_MODEL": given.model,
        "COPILOT_OFFLINE": "true",
    }
    tools = f"--available-tools={','.join(given.tools or ['none'])}"
    return Command(["--acp", "--allow-all-paths", "--no-auto-update", tools], env)


AGENTS = {
    "gemini-cli": AgentSpec(
        Program("gemini", "@google/gemini-cli", "0.72.0", flags=(), locate=_with_its_packages),
        _gemini,
        {
            "load_skill": "activate_skill",
            "read_file": "read_file list_directory glob grep_search",
            "write_file": "write_file replace",
            "bash": "run_shell_command",
        },
        providers=("google",),
        context_file="GEMINI.md",
    ),
    "opencode": AgentSpec(
        # It downloads ripgrep if there is none, and can load no skill without it.
        Program(
            "opencode",
            "opencode-ai",
            "1.19.5",
            flags=(),
            locate=_with_its_packages,
            needs=(("rg", "ripgrep"),),
        ),
        _opencode,
        {
            "load_skill": "skill",
            "read_file": "read glob grep",
            "write_file": "edit",
            "bash": "bash",
        },
    ),
    "copilot": AgentSpec(
        Program("copilot", "@github/copilot", "1.0.102", flags=(), locate=_with_its_packages),
        _copilot,
        {
            "load_skill": "skill",
            "read_file": "view glob grep rg",
            "write_file": "create edit apply_patch",
            "bash": "bash read_bash stop_bash",
        },
    ),
}


def any_agent(command: str) -> AgentSpec:
    """Describe the agent of `acp:COMMAND`.

    It must read its server's address from one of the usual variables.
    """
    try:
        name, *arguments = shlex.split(command)
    except ValueError:
        raise InputError('write the harness as acp:COMMAND, such as "acp:goose acp"') from None

    def started(given: AgentSettings) -> Command:
        env = {
            "OPENAI_BASE_URL": f"{given.url}/v1",
            "ANTHROPIC_BASE_URL": given.url,
            "GOOGLE_GEMINI_BASE_URL": given.url,
        }
        for maker in ("OPENAI", "ANTHROPIC", "GEMINI"):
            env[f"{maker}_API_KEY"] = DUMMY_KEY
            env[f"{maker}_MODEL"] = given.model
        return Command(arguments, env)

    program = Program(name, package="", tested_version="", flags=(), locate=_with_its_packages)
    return AgentSpec(program, started)
