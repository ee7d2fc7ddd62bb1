"""Put the arm's context file in the workspace, and keep the project's own out of every arm."""

import re
import shlex

from upliftbench.harnesses.base import Assignment, harness_for
from upliftbench.spec.skill import SKILL_FILE
from upliftbench.spec.tree import File, Tree
from upliftbench.workspace.trial import SETUP_SECONDS, Workspace

_CONTEXT = r"(?:AGENTS|CLAUDE|GEMINI)(?:\.[\w-]+)?\.md"
_CONTEXT_FILE = re.compile(rf"(?:^|/){_CONTEXT}$", re.IGNORECASE)
# This matches the files that any agent loads from a project.
_FOR_AGENTS = re.compile(
    rf"""(?:^|/)(?: {_CONTEXT}$ | opencode\.jsonc?$ | \.mcp\.json$
    | \.(?:claude|codex|gemini|agents|opencode|copilot)(?:/|$)
    | \.github/(?:copilot[^/]*|instructions|skills|agents|hooks)(?:/|$) )""",
    re.IGNORECASE | re.VERBOSE,
)
_UNSEEN_BY_GIT = File(b"/AGENTS*.md\n/CLAUDE.md\n/GEMINI.md\n")


class ContextFiles:
    """Graders see a workspace without the context file, which would tell them the arm."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._measures_context = assignment.setup.context_file
        self._capabilities = harness_for(assignment.setup.harness).CAPABILITIES

    def without_agents_files(self, files: Tree) -> Tree:
        if not (self._measures_context or self._capabilities.reads_project):
            return files
        return {name: file for name, file in files.items() if not _FOR_AGENTS.search(name)}

    def without_context(self, files: Tree) -> Tree:
        if not self._measures_context:
            return files
        return {name: file for name, file in files.items() if not _CONTEXT_FILE.search(name)}

    def install(self, workspace: Workspace) -> Tree:
        """Put the context file in place, and return the files that the agent starts with."""
        start = self.without_agents_files(workspace.start)
        if made_by_setup := workspace.start.keys() - start.keys():
            workspace.run(shlex.join(["rm", "-rf", "--", *made_by_setup]), SETUP_SECONDS)
        if self._measures_context:
            # Git must ignore the file, or the agent's commits would hold it in some arms only.
            workspace.put(workspace.home, {".config/git/ignore": _UNSEEN_BY_GIT})
        if context := self._assignment.context:
            main = {self._capabilities.context_file: context.files[SKILL_FILE]}
            workspace.put(workspace.root, {**main, **context.resources})
        return start
