"""upliftbench.yaml: defaults for the flags.

A top-level key is a long flag's name, and holds for every command that has the flag. Keys under
a command's name hold for that command alone.
"""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from upliftbench.spec.documents import Document, Location, read_document

# These name several things in one command and another in the next.
_NOT_SHARED = {("pool", "db"), ("study", "model")}


def _key(name: object) -> str:
    return str(name).lower().replace("_", "-").lstrip("-")


def _flags(command: click.Command) -> dict[str, click.Parameter]:
    return {opt[2:]: p for p in command.params for opt in p.opts if opt.startswith("--")}


def _leaves(ctx: click.Context, command: click.Command) -> Iterator[click.Command]:
    if not isinstance(command, click.Group):
        yield command
        return
    for name in command.list_commands(ctx):
        if inner := command.get_command(ctx, name):
            yield from _leaves(ctx, inner)


def _as_given(ctx: click.Context, flag: click.Parameter, value: Any) -> Any:
    """The value as the flag takes it. Raises BadParameter."""
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    items = [str(item) for item in (value if isinstance(value, list) else [value])]
    given = items if flag.multiple else ",".join(items)
    flag.type_cast_value(ctx, given)
    return given


def _check_elsewhere(
    ctx: click.Context, scope: click.Command, document: Document, where: Location, value: Any
) -> None:
    """A key that this command cannot use must suit another, or it is a mistake."""
    from upliftbench.spec.options import RunOptions

    key = _key(where[-1])
    if len(where) == 1 and key.replace("-", "_") in RunOptions.model_fields:
        return  # known without importing every command
    known: set[str] = set()
    problem = None
    for flags in map(_flags, _leaves(ctx, scope)):
        known.update(flags)
        try:
            if key in flags:
                _as_given(ctx, flags[key], value)
                return
        except click.BadParameter as error:
            problem = problem or f"{key}: {error.message}"
    close = difflib.get_close_matches(key, known, n=1)
    fix = f'did you mean "{close[0]}"?' if close else "use a flag's name, such as budget"
    raise document.error(where, problem or f'unknown key "{key}"; {fix}')


def _entries(
    document: Document, commands: Sequence[str], name: str
) -> Iterator[tuple[Location, Any]]:
    """The shared keys, and then the command's own, which win."""
    if not isinstance(document.data or {}, Mapping):
        raise document.error((), "expected keys and values, such as `budget: 10000`")
    entries = dict(document.data or {})
    own = {}
    for key, value in entries.items():
        if _key(key) in commands and isinstance(value, dict):
            own |= {(key, flag): item for flag, item in value.items() if _key(key) == name}
        elif (name, _key(key)) not in _NOT_SHARED:
            yield (key,), value
    yield from own.items()


def default_map(
    ctx: click.Context, path: Path, command: click.Command, args: Sequence[str]
) -> dict[str, Any]:
    """click's defaults for the command that is about to run, or for its subcommand."""
    root, name, leaf = ctx.command, command.name or "", command
    assert isinstance(root, click.Group)
    if isinstance(command, click.Group) and args:
        leaf = command.get_command(ctx, args[0]) or command
    document, flags, defaults = read_document(path), _flags(leaf), {}
    for where, value in _entries(document, root.list_commands(ctx), name):
        if value is None:
            continue
        key, shared = _key(where[-1]), len(where) == 1
        try:
            if key in flags:
                defaults[flags[key].name or key] = _as_given(ctx, flags[key], value)
                continue
        except click.BadParameter as error:
            # Each command has its own words for --fail-on.
            if not (shared and key == "fail-on"):
                raise document.error(where, f"{key}: {error.message}") from None
        _check_elsewhere(ctx, root if shared else command, document, where, value)
    return {name: defaults if leaf is command else {args[0]: defaults}}
