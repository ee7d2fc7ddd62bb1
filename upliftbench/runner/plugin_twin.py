"""A plugin's twin: its events, names and descriptions, with placebo text of the same length.

A hook is a program, so its text is learnt by running it once. The twin's hook only prints.
"""

import json
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from upliftbench.placebo import Twin
from upliftbench.skills.plugins import Hook, hooks_file, hooks_in, installed_tree
from upliftbench.skills.read import parse_skill
from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import (
    CONTEXT_FILES,
    PLUGIN_HOOKS,
    PLUGIN_MANIFEST,
    SKILL_FILE,
    PluginFiles,
    Skill,
)
from upliftbench.spec.tree import File
from upliftbench.workspace.guard import OverBound
from upliftbench.workspace.process import Bounds, output_tail
from upliftbench.workspace.trial import Launch, Workspace

HOOK_SECONDS = 60
# On any other event, what a hook prints reaches the model only as `additionalContext`.
_PLAIN_TEXT_EVENTS = ("SessionStart", "UserPromptSubmit")
_CANNOT_RUN = (126, 127)


def hooks_of(plugin: PluginFiles) -> list[Hook]:
    file = plugin.files.get(PLUGIN_HOOKS)
    return list(hooks_in(json.loads(file.data), PLUGIN_HOOKS)) if file else []


def _sample(hook: Hook, root: str, prompt: str, workspace: Workspace) -> tuple[str, bool]:
    """Run a hook, and return the text that it adds and whether it gives that as JSON."""
    matched = hook.matcher.partition("|")[0].strip("^$()*.")
    event = {
        "session_id": "sample",
        "transcript_path": "/dev/null",
        "cwd": workspace.root,
        "hook_event_name": hook.event,
        "source": matched or "startup",
        "prompt": prompt,
        "tool_name": matched or "Bash",
        "tool_input": {},
        "tool_response": {},
    }
    env = {
        "CLAUDE_PLUGIN_ROOT": root,
        "CLAUDE_PROJECT_DIR": workspace.root,
        "CLAUDE_PLUGIN_DATA": workspace.state,
    }
    command = hook.command
    arguments = hook.settings.get("args")
    if isinstance(arguments, list):
        command = shlex.join([command, *map(str, arguments)])
        command = command.replace("${CLAUDE_PLUGIN_ROOT}", root)
    argv = ["bash", "-c", 'bash -c "$0" 2>"$CLAUDE_PLUGIN_DATA/errors"', command]
    problem = "it does not end"
    try:
        launch = Launch(env, json.dumps(event).encode())
        done = workspace.execute(argv, Bounds(HOOK_SECONDS, output_bytes=2_000_000), launch)
    except OverBound as over:
        problem = f"it passes {over}"
    else:
        adds_plain_text = hook.event in _PLAIN_TEXT_EVENTS
        if done.code in _CANNOT_RUN or (adds_plain_text and done.code not in (0, 2)):
            said = output_tail(workspace.read_file(f"{workspace.state}/errors"))
            if not done.timed_out:
                problem = said or f"exit {done.code}"
        elif done.code:
            return "", False
        else:
            with suppress(ValueError, AttributeError, RecursionError):
                specific = json.loads(done.output).get("hookSpecificOutput") or {}
                return str(specific.get("additionalContext") or ""), True
            text = done.output.strip() if adds_plain_text else ""
            return text, False
    raise InputError(
        f"the plugin's {hook.event} hook fails in the sandbox ({problem}); install what it needs, "
        "or measure skills alone with --select"
    )


def plugin_twin(
    plugin: PluginFiles,
    skills: Sequence[Skill],
    twin_of: Callable[[Skill], Twin],
    prompt: str,
    workspace: Workspace | None,
) -> tuple[PluginFiles, list[Twin]]:
    """Return a plugin's twin, and the twins of its texts.

    `workspace` is where its hooks are run, on this `prompt`.
    """
    files = {PLUGIN_MANIFEST: plugin.files[PLUGIN_MANIFEST]}
    twins = []

    def placebo(name: str, file: File, path: str) -> File:
        twins.append(twin_of(replace(parse_skill({SKILL_FILE: file}, path), name=name)))
        return twins[-1].skill.files[SKILL_FILE]

    for path in (*plugin.listed("commands"), *plugin.listed("agents")):
        files[path] = placebo(path, plugin.files[path], ".")
    hooks = hooks_of(plugin) if workspace else []
    if not (workspace and hooks):
        return replace(plugin, files=files), twins
    tree = installed_tree(plugin, skills)
    files_in_place = {f"{plugin.name}/{path}": file for path, file in tree.items()}
    workspace.put(workspace.skills_root, files_in_place)
    printing = []
    for number, hook in enumerate(hooks):
        text, is_json = _sample(hook, f"{workspace.skills_root}/{plugin.name}", prompt, workspace)
        path = f"hooks/{number}.txt"
        # All of a context file is replaced, with no frontmatter kept.
        files[path] = placebo(path, File(text.encode()), CONTEXT_FILES[0]) if text else File(b"")
        if text and is_json:
            said = {"hookEventName": hook.event, "additionalContext": files[path].data.decode()}
            files[path] = File(json.dumps({"hookSpecificOutput": said}).encode())
        settings = {name: value for name, value in hook.settings.items() if name != "args"}
        settings["command"] = f'cat "${{CLAUDE_PLUGIN_ROOT}}/{path}"'
        printing.append(hook._replace(settings=settings))
    return replace(plugin, files=files | {PLUGIN_HOOKS: hooks_file(printing)}), twins
