"""What every step of choosing a scope works on: the package, the request, and what is left out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

from upliftbench.harnesses.base import harness_for
from upliftbench.render.labels import labels
from upliftbench.scope.changes import Changes
from upliftbench.scope.tasks import Configured, TaskFile, task_files
from upliftbench.skills.read import Survey, package_folder
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.errors import InputError
from upliftbench.spec.options import RunOptions
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier1 import LeftOut
from upliftbench.tasks.read import find_taskset

Say = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    """What a command asks for, besides a run's options."""

    fail_on: Collection[str] = ()
    configured: Configured | None = None
    with_plugins: bool = True
    edits_only: bool = False
    """Run only the skills that have an old version and differ from it, as `check` does."""


class NothingChanged(InputError):
    """There is nothing to run, which is no failure. `card` holds no measurement."""

    def __init__(self, message: str, card: Card) -> None:
        super().__init__(message)
        self.card = card


class Choice:
    """A package that is being narrowed down to a `Scope`, and what has been left out so far."""

    def __init__(
        self, options: RunOptions, request: Request, found: Survey, say: Say, warn: Say
    ) -> None:
        assert options.skill
        self.options = options
        self.request = request
        self.found = found
        self.say = say
        self.warn = warn
        self.path = options.skill
        self.root = package_folder(options.skill)
        self.left_out: list[LeftOut] = []
        parts = harness_for(options.harness).CAPABILITIES.parts
        self.can_install = request.with_plugins and "plugins" in parts

    def is_untested(self, *names: str | None) -> bool:
        globs = self.options.untested
        return any(name and fnmatchcase(name, glob) for name in names for glob in globs)

    def leave_out(self, *omitted: LeftOut) -> None:
        self.left_out += (one for one in omitted if not self.is_untested(one.name))

    def task_files(self) -> list[TaskFile]:
        options = self.options
        if options.taskset and not self.request.configured:
            return [TaskFile(find_taskset(options.taskset), is_whole=True)]
        every_one = bool(options.changed or options.against)
        skills = self.found.package.skills
        return task_files(self.root, skills, self.request.configured, every_one=every_one)

    def removed_skills(self, changes: Changes) -> list[Skill]:
        """Return the skills that the package has lost, unless only some skills were asked for."""
        if self.options.select:
            return []
        return [skill for skill in changes.removed if not self.is_untested(*skill.aliases)]

    def nothing(self, why: str) -> InputError:
        """Return the error for having nothing to run. It is a failure if something was left out."""
        if self.left_out:
            return self.only_left_out()
        card = Card(package=PackageInfo(name=self.found.package.name))
        return NothingChanged(f"{why}, so nothing was run.", card)

    def only_left_out(self) -> InputError:
        first = labels("en").left_out(self.left_out[0], with_fix=True)
        return InputError(f"nothing can be measured: {first}")
