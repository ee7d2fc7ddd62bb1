"""The command that made a plan, as a value. It prints itself for a card or for "What next"."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from pydantic import Field, JsonValue

from upliftbench.spec.base import Value
from upliftbench.spec.model import public_model
from upliftbench.spec.options import FLAGS, OUTSIDE_THE_PLAN, SPLIT, RunOptions, options_in
from upliftbench.spec.protocol import Kind

ARGUMENT = "argument"
"""The name of the option that is given with no flag, such as the path of `probe`."""
_COMMANDS: Mapping[Kind, tuple[str, ...]] = {
    "run": ("run",),
    "check": ("check",),
    "probe": ("probe",),
    "calibration": ("taskset", "calibrate"),
    "ablation": ("ablate",),
}
_PATHS = (ARGUMENT, "skill", "taskset", "triggers")
_MODELS = ("model", "judge", "counterpart")
_ADDRESSES = ("base_url", "judge_base_url")
# These say where one execution ran, and the next may run elsewhere.
_NOT_KEPT = {"db", *options_in(SPLIT)}


class Invocation(Value):
    kind: Kind
    options: dict[str, JsonValue] = Field(
        {},
        description="The options that were given, by name. Empty if no command repeats the plan.",
    )

    @classmethod
    def of(cls, kind: Kind, options: RunOptions, **own: JsonValue | Path) -> "Invocation":
        """Record a command. `own` are the options that only this command has."""
        given = {
            name: str(value) if isinstance(value, Path) else value
            for name, value in own.items()
            if value
        }
        # A given value is kept even if it is our default, since upliftbench.yaml may differ.
        changed = options.model_dump(exclude_defaults=True)
        kept = {
            name for name in options.model_fields_set if name in changed or getattr(options, name)
        }
        given |= options.model_dump(mode="json", include=kept - _NOT_KEPT)
        for name in given.keys() & _PATHS:
            given[name] = _from_here(given[name])
        if options.variant:
            given["variant"] = {name: _from_here(path) for name, path in options.variant.items()}
        return cls(kind=kind, options=given)

    def changed(self, **options: JsonValue) -> "Invocation":
        """Return the same command with these options. An option of None is left out."""
        merged = self.options | options
        kept = {name: value for name, value in merged.items() if value is not None}
        return Invocation(kind=self.kind, options=kept)

    def as_command(self, kind: Kind, takes: Collection[str]) -> "Invocation":
        """Return another command on the same files and model, with the options that it takes."""
        kept = {name: value for name, value in self.options.items() if name in takes}
        return Invocation(kind=kind, options=kept)

    @property
    def line(self) -> str:
        """The command for its owner, with each address left to fill in."""
        words = ["upliftbench", *_COMMANDS[self.kind]]
        for name, value in self.options.items():
            words += _words(name, "URL" if name in _ADDRESSES else value)
        return shlex.join(words)

    @property
    def public_line(self) -> str | None:
        """The command for a card. It names no address, and no folder outside the working one."""
        if not self.options:
            return None
        public = {
            name: _public(name, value)
            for name, value in self.options.items()
            if name not in OUTSIDE_THE_PLAN and name not in _ADDRESSES
        }
        return Invocation(kind=self.kind, options=public).line


def _from_here(path: object) -> str:
    """Write a path inside the working folder as relative, so that it holds in another checkout."""
    real = Path(str(path)).resolve()
    # A link in the working folder keeps its own name, wherever it leads.
    for full in (real, Path(str(path)).absolute()):
        if full.is_relative_to(Path.cwd()) and ".." not in full.parts:
            return full.relative_to(Path.cwd()).as_posix()
    return str(real)


def _public(name: str, value: JsonValue) -> JsonValue:
    if isinstance(value, list):
        return [_public(name, item) for item in value]
    if isinstance(value, dict):
        return {label: _public_path(str(path)) for label, path in value.items()}
    if name in _PATHS:
        return _public_path(str(value))
    if name in _MODELS:
        return public_model(str(value))
    return value


def _public_path(path: str) -> str:
    return Path(path).name if Path(path).is_absolute() else path


def _text(value: JsonValue) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _words(name: str, value: JsonValue) -> Iterator[str]:
    flag = f"--{name.replace('_', '-')}"
    separator = FLAGS[name].parts if name in FLAGS else ","
    if name == ARGUMENT:
        yield _text(value)
    elif value is True:
        yield flag
    elif isinstance(value, dict):
        for label, item in value.items():
            yield from (flag, f"{label}={item}")
    elif isinstance(value, list) and separator:
        yield from (flag, separator.join(map(_text, value)))
    elif isinstance(value, list):
        for item in value:
            yield from (flag, _text(item))
    else:
        yield from (flag, _text(value))
