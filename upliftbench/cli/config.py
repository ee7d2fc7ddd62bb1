"""upliftbench.yaml: defaults for the flags.

A top-level key is a long flag's name, and holds for every command in which the flag means the
same. Keys under a command's name hold for that command alone.
"""

import difflib
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

import click
from platformdirs import user_state_path

from upliftbench.files.documents import Document, Location, read_document
from upliftbench.render.plain import one_line
from upliftbench.spec.base import content_hash
from upliftbench.spec.errors import InputError
from upliftbench.spec.model import LOOPBACK
from upliftbench.spec.options import FLAGS
from upliftbench.spec.protocol import COST_WORDS, EDIT_WORDS, NO_SANDBOX, Verdict
from upliftbench.spec.tier0 import GATES

KEYLESS = "upliftbench.keyless"
_HOSTS = {
    "base_url": "sends prompts and your API key to {}",
    "judge_base_url": "sends answers and your API key to {}",
    "cluster": "sends the trials to the Dask scheduler at {}",
}
_UNCONFINED = dict.fromkeys(
    ("no_sandbox", "sandbox"), "runs commands unconfined, with all your rights"
)


def confirm_risks(
    ctx: click.Context, path: Path, defaults: Mapping[str, Any], args: Sequence[str]
) -> None:
    """Ask once for each file and setting. In CI, whoever wrote the file also wrote the job."""
    typed = {arg.partition("=")[0].lstrip("-").replace("-", "_") for arg in args if arg[:1] == "-"}
    if typed & {"help", "h"}:
        return
    is_dry = "dry_run" in typed or _is_on(defaults.get("dry_run"))
    for name, risk in (_HOSTS | _UNCONFINED).items():
        value = defaults.get(name)
        if not _is_on(value) or name in typed or os.environ.get(FLAGS[name].variable or ""):
            continue
        if name == "sandbox" and str(value).lower() != NO_SANDBOX:
            continue
        setting = content_hash([str(path.resolve()), name, value])
        mark = user_state_path("upliftbench") / "confirmed" / setting
        if name in _HOSTS and is_dry:
            ctx.meta[KEYLESS] = ctx.meta.get(KEYLESS) or not mark.exists()
        elif not (mark.exists() or os.environ.get("CI")):
            _confirm(path, name, str(value), risk, mark)


def _confirm(path: Path, name: str, value: str, risk: str, mark: Path) -> None:
    key, risk = name.replace("_", "-"), risk.format(one_line(value))
    if not sys.stdin.isatty():
        if name in _HOSTS and _is_on_loopback(value):
            return
        fix = f"give --{key} on the command line too, or agree once in a terminal"
        raise InputError.at(path, None, f"this file {risk}; {fix}")
    if not click.confirm(f"{path} {risk}. Allow?", err=True):
        raise InputError.at(path, None, f"{key} was not allowed; remove it from the file")
    with suppress(OSError):  # then we ask again
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _is_on_loopback(address: str) -> bool:
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname in LOOPBACK
    except ValueError:
        return False


def _is_on(value: object) -> bool:
    return bool(value) and str(value).lower() not in ("false", "no", "off", "0", "n", "f")


# Listed, since asking the commands would import them all. Any other flag goes under its command.
SHARED_KEYS = {
    *(name.replace("_", "-") for name in FLAGS),
    *("budget", "only", "ignore", "triggers", "comment", "margin", "results", "lead"),
    *("fail-on", "format", "lang", "save", "yes"),
}
# Each command knows only some of these words, and leaves the rest to the others.
_SHARED_WORDS = {
    "fail-on": {*GATES, *EDIT_WORDS, *COST_WORDS, *get_args(Verdict)},
    "format": {"text", "markdown", "json", "html", "sarif"},
}
# In these commands the flag means something else, so they take it only from under their own name.
_NOT_SHARED = {
    "card": {"model", "activation", "select", "task"},
    "compare": {"model", "activation"},
    "pool": {"db"},
    "runs": {"taskset", "task"},
    "study": {"model", "repeats"},
    "taskset": {"only"},
}
_ALSO_READS = {"pr-comment": "probe"}


def _key(name: object) -> str:
    return str(name).lower().replace("_", "-").lstrip("-")


def _flags(command: click.Command) -> dict[str, click.Parameter]:
    return {opt[2:]: p for p in command.params for opt in p.opts if opt.startswith("--")}


def _unknown(document: Document, where: Location, known: Collection[str]) -> Exception:
    close = difflib.get_close_matches(key := _key(where[-1]), known, n=1)
    fix = f'did you mean "{close[0]}"?' if close else "put a flag's name under its command's"
    return document.error(where, f'unknown key "{key}"; {fix}')


def _entries(
    document: Document, commands: Sequence[str], name: str
) -> Iterator[tuple[Location, Any]]:
    """The shared keys, and then the command's own, which win."""
    if not isinstance(document.data or {}, Mapping):
        raise document.error((), "expected keys and values, such as `budget: 10000`")
    sections: dict[str, list[tuple[Location, Any]]] = {}
    for key, value in (document.data or {}).items():
        if _key(key) in commands and (isinstance(value, dict) or value is None):
            sections[_key(key)] = [((key, flag), item) for flag, item in (value or {}).items()]
        elif _key(key) not in SHARED_KEYS:
            raise _unknown(document, (key,), SHARED_KEYS)
        elif _key(key) not in _NOT_SHARED.get(name, ()):
            yield (key,), value
    for section in (_ALSO_READS.get(name, ""), name):
        yield from sections.get(section, ())


def _rules_and_places(value: Any) -> Iterator[str]:
    """YAML reads `- link-broken: old/` as a mapping, whose value may also be a list."""
    for item in value if isinstance(value, list) else [value]:
        for rule, places in item.items() if isinstance(item, dict) else [(item, None)]:
            for place in places if isinstance(places, list) else [places]:
                yield str(rule) if place is None else f"{rule}:{place}"


def _as_given(flag: click.Parameter, value: Any) -> list[str] | str:
    if flag.name == "save" and str(value).lower() in ("true", "yes", "on"):
        value = getattr(flag, "flag_value", value)
    if flag.name == "ignore":
        value = list(_rules_and_places(value))
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    items = [str(item) for item in (value if isinstance(value, list) else [value])]
    return items if flag.multiple else ",".join(items)


def _takes(ctx: click.Context, flag: click.Parameter, word: str) -> bool:
    try:
        flag.type_cast_value(ctx, word)
    except click.BadParameter:
        return False
    return True


def _own_words(ctx: click.Context, flag: click.Parameter, key: str, given: object) -> str | None:
    """The words of a shared key that this command takes. None if no command takes one of them."""
    words = str(given).lower().replace(",", " ").split()
    if not _SHARED_WORDS.get(key, set()).issuperset(words):
        return None
    return ",".join(word for word in words if _takes(ctx, flag, word))


def default_map(
    ctx: click.Context, path: Path, command: click.Command, args: Sequence[str]
) -> dict[str, Any]:
    """click's defaults for the command that is about to run, or for its subcommand."""
    root, name, leaf = ctx.command, command.name or "", command
    assert isinstance(root, click.Group)
    if isinstance(command, click.Group) and args:
        leaf = command.get_command(ctx, args[0]) or command
    document, flags = read_document(path), _flags(leaf)
    defaults: dict[str, list[str] | str] = {}
    for where, value in _entries(document, root.list_commands(ctx), name):
        key, is_shared = _key(where[-1]), len(where) == 1
        if key not in flags:
            # A group's keys may be meant for another of its commands.
            if not is_shared and _key(where[0]) == name and not isinstance(command, click.Group):
                raise _unknown(document, where, flags)
            continue
        if value is None or (key == "save" and not _is_on(value)):
            continue
        flag = flags[key]
        given = _as_given(flag, value)
        try:
            flag.type_cast_value(ctx, given)
        except click.BadParameter as error:
            own = _own_words(ctx, flag, key, given) if is_shared else None
            if own is None:
                raise document.error(where, f"{key}: {error.message}") from None
            given = own
            if not given:
                continue
        defaults[flag.name or key] = given
    confirm_risks(ctx, path, defaults, args)
    return {name: defaults if leaf is command else {args[0]: defaults}}
