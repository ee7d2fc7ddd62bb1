"""The builtin harness's four tools."""

import json
from collections.abc import Callable

from upliftbench.harnesses.base import Assignment, Recording
from upliftbench.harnesses.prompts import skill_text
from upliftbench.harnesses.reading import skills_read
from upliftbench.models.base import Tool
from upliftbench.spec.transcript import ToolCall
from upliftbench.workspace.trial import ToolError, Workspace

COMMAND_SECONDS = 300


def _tool(name: str, description: str, /, *parameters: str) -> Tool:
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return Tool(name, description, schema)


TOOLS = {
    tool.name: tool
    for tool in (
        _tool("load_skill", "Load a skill's instructions.", "name"),
        _tool("read_file", "Read a text file, or list a folder.", "path"),
        _tool("write_file", "Write a whole text file in the working folder.", "path", "content"),
        _tool("bash", "Run a shell command in the working folder.", "command"),
    )
}


class Toolbox:
    def __init__(self, assignment: Assignment, workspace: Workspace, recording: Recording) -> None:
        self._assignment, self._workspace, self._recording = assignment, workspace, recording

    def run(self, call: ToolCall) -> str:
        """A wrong call is the agent's to notice, so it comes back as text."""
        if call.name not in self._assignment.tools:
            return f"Error: there is no tool named {call.name}."
        wanted = TOOLS[call.name].parameters["required"]
        try:
            given = json.loads(call.arguments)
            values = [given[name].encode().decode() for name in wanted]
        except (ValueError, KeyError, TypeError, AttributeError):
            return f"Error: {call.name} takes a JSON object with the strings {', '.join(wanted)}."
        tool: Callable[..., str] = getattr(self, call.name)
        try:
            return tool(*values) or "(no output)"
        except ToolError as error:
            return f"Error: {error}"

    def load_skill(self, name: str) -> str:
        for skill in self._assignment.skills:
            if name.strip() == skill.name:
                self._recording.skills_loaded.append(skill.name)
                return skill_text(skill, self._workspace.skills_root)
        raise ToolError(f"there is no skill named {name}.")

    def read_file(self, path: str) -> str:
        text = self._workspace.read_file(path)
        self._note_skills_read(path, text)
        return text

    def write_file(self, path: str, content: str) -> str:
        self._workspace.write_file(path, content)
        return f"Wrote {path}."

    def bash(self, command: str) -> str:
        seconds = max(0.1, min(COMMAND_SECONDS, self._recording.seconds_left))
        done = self._workspace.run(command, seconds)
        self._note_skills_read(command, done.output)
        if done.timed_out:
            return f"{done.output}\n(stopped after {seconds:.0f} seconds)"
        return f"{done.output}\n(exit code {done.code})" if done.code else done.output

    def _note_skills_read(self, asked: str, result: str) -> None:
        self._recording.skills_loaded += skills_read(self._assignment.skills, asked, result)
