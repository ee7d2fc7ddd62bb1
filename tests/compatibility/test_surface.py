"""What the docs promise programs. Run this module with `python -m` to pin what was added."""

import inspect
import json
import re
from functools import cache
from pathlib import Path

import click
from ruamel.yaml import YAML

import upliftbench
from tests.support.needs import ROOT
from tests.test_docs import every_command
from upliftbench import harnesses, stats
from upliftbench.files.run_columns import RUN_COLUMNS
from upliftbench.files.trial_csv import COLUMNS, STAKE
from upliftbench.render.site.entries import read_entries
from upliftbench.render.site.pages import site_files
from upliftbench.spec.ablation import Ablation, SectionEffect, Trim
from upliftbench.spec.comparison import CardTable, VersionComparison
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.options import RunOptions
from upliftbench.workspace import sandbox

PINNED = Path(__file__).with_name("surface.json")
NAMES = {module: module.__all__ for module in (upliftbench, harnesses, sandbox)}
NAMES[stats] = ["paired_interval"]
# The schemas show every field of these.
WITH_A_SCHEMA = (upliftbench.Card, upliftbench.TaskSet, Estimate, VersionComparison)
# Of these classes, the pages show only some attributes or JSON fields.
PARTLY_SHOWN = {
    harnesses.Assignment: ["skills", "context", "tools", "limits", "network", "aside"],
    harnesses.Capabilities: ["providers", "activations", "parts", "own_program", "revision"],
    harnesses.Message: ["role", "text"],
    harnesses.Recording: ["system", "messages", "skills_loaded", "limits", "caller", "take_turn"],
    sandbox.Access: ["writable", "readable", "env", "cwd", "network"],
    sandbox.Bounds: ["seconds", "stop", "expired", "output_bytes"],
    sandbox.Completed: ["code", "output", "timed_out"],
    sandbox.Sandbox: ["CONFINED", "problem", "run"],
    Ablation: ["unexplained_tasks", "trim", "no_trim"],
    SectionEffect: ["status", "effect_pp"],
    Trim: ["test", "held_out_test"],
    CardTable: ["protocol", "rows", "cards"],
}


@cache
def _manual():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("protocol/*.md")]
    return "\n".join(page.read_text("utf-8") for page in pages)


def is_shown(word):
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", _manual()))


def _parameters(function):
    """List those that the API's page shows. One that may be given by position has its place."""
    page = (ROOT / "docs/python-api.md").read_text("utf-8")
    shown = re.findall(r"\w+", re.search(rf"`[\w.]*\b{function.__name__}\((.*?)\)`", page)[1])
    found = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name in shown:
            is_by_name = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
            found.append(parameter.name if is_by_name else f"{place}:{parameter.name}")
    return found


def _shown_members(kind):
    """List those of `PARTLY_SHOWN` that the class still has."""
    if kind is harnesses.Recording:  # It sets its attributes as it starts.
        members = dir(kind(limits=None, caller=None))
    else:
        members = [*dir(kind), *inspect.get_annotations(kind)]
    return [name for name in PARTLY_SHOWN[kind] if name in members]


def _python_names():
    found = {"options": list(RunOptions.model_fields)}
    for module, names in NAMES.items():
        for name in names:
            value = getattr(module, name)
            parameters = _parameters(value) if inspect.isfunction(value) else []
            found[f"{module.__name__}.{name}"] = parameters
    return found | {f"members {kind.__name__}": _shown_members(kind) for kind in PARTLY_SHOWN}


def _words_of(command):
    """List its flags, which are its config keys too, their choices, and its arguments' places."""
    options = [one for one in command.params if isinstance(one, click.Option)]
    words = [f"argument {place}" for place in range(len(command.params) - len(options))]
    for option in options:
        for flag in option.opts:
            words += [flag, *(f"{flag}={x}" for x in getattr(option.type, "choices", ()))]
    return words


def _github_names():
    action = YAML().load(ROOT / "action.yml")
    called = YAML().load(ROOT / ".github/workflows/benchmark.yml")["on"]["workflow_call"]
    return {
        "action inputs": list(action["inputs"]),
        "action outputs": list(action["outputs"]),
        "workflow inputs": list(called["inputs"]),
    }


def _json_fields():
    found = {}
    for model in WITH_A_SCHEMA:
        schema = model.model_json_schema()
        for name, part in {model.__name__: schema, **schema["$defs"]}.items():
            found[f"json {name}"] = list(part.get("properties", ()))
    return found


def _file_fields():
    """List the columns of a saved CSV, and the fields of a site's index.json."""
    measured = next(entry for entry in read_entries(ROOT / "results") if entry.card.tier1)
    index = json.loads(site_files([measured])["index.json"])
    (card,) = index["cards"]
    return {
        "csv columns": [*COLUMNS, STAKE, *RUN_COLUMNS],
        "index.json": list(index),
        "index.json card": list(card),
        "index.json tier1": list(card["tier1"]),
    }


def _variables():
    """List those that the manual shows and that the source has as a whole string."""
    source = "".join(file.read_text("utf-8") for file in ROOT.glob("upliftbench/**/*.py"))
    return {"variables": set(filter(is_shown, re.findall(r'"(UPLIFT_\w+)"', source)))}


def surface():
    found = _python_names() | _github_names() | _json_fields() | _file_fields() | _variables()
    for path, command in every_command():
        found[" ".join(("upliftbench", *path))] = _words_of(command)
    return {name: sorted(items) for name, items in found.items()}


def lost():
    now = surface()
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    gone = [name for name in pinned if name not in now]
    return gone or [
        (name, x) for name, items in pinned.items() for x in items if x not in now[name]
    ]


def test_nothing_public_has_gone():
    assert PINNED.exists() and lost() == []


def test_the_docs_show_every_name_and_flag_that_is_pinned():
    pinned = json.loads(PINNED.read_text())
    names = {name.rpartition(".")[2] for name in pinned if name.startswith("upliftbench.")}
    flags = {word.partition("=")[0] for words in pinned.values() for word in words}
    choices = {word.partition("=")[2] for words in pinned.values() for word in words if "=" in word}
    members = {name for shown in PARTLY_SHOWN.values() for name in shown}
    promised = names | choices | members | {flag for flag in flags if flag.startswith("-")}
    assert sorted(word for word in promised if not is_shown(word)) == []


if __name__ == "__main__":
    assert not lost(), lost()
    lines = (
        f"{json.dumps(name)}: {json.dumps(items)}" for name, items in sorted(surface().items())
    )
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
