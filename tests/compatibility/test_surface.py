"""What the docs promise programs. Run this module with `python -m` to pin what was added."""

import inspect
import json
import re
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

import upliftbench
from tests.support.needs import ROOT
from tests.test_docs import every_command
from upliftbench import harnesses, stats
from upliftbench.spec.comparison import VersionComparison
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.options import RunOptions
from upliftbench.workspace import sandbox

PINNED = Path(__file__).with_name("surface.json")
NAMES = {module: module.__all__ for module in (upliftbench, harnesses, sandbox)}
NAMES[stats] = ["paired_interval"]


@cache
def _manual():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("protocol/*.md")]
    return "\n".join(page.read_text("utf-8") for page in pages)


def is_shown(word):
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", _manual()))


def _parameters(function):
    listed = enumerate(inspect.signature(function).parameters.values())
    return [
        p.name if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else f"{i}:{p.name}" for i, p in listed
    ]


def surface():
    found = {"options": list(RunOptions.model_fields)}
    for module, names in NAMES.items():
        for name in names:
            value = getattr(module, name)
            given = _parameters(value) if inspect.isfunction(value) else []
            found[f"{module.__name__}.{name}"] = [x for x in given if is_shown(x.split(":")[-1])]
    for path, command in every_command():
        found[" ".join(("upliftbench", *path))] = [
            word
            for parameter in command.params
            for flag in parameter.opts
            for word in (flag, *(f"{flag}={x}" for x in getattr(parameter.type, "choices", ())))
        ]
    action = YAML().load(ROOT / "action.yml")
    found |= {f"action {part}": list(action[part]) for part in ("inputs", "outputs")}
    called = YAML().load(ROOT / ".github/workflows/benchmark.yml")["on"]["workflow_call"]
    found["workflow inputs"] = list(called["inputs"])
    for model in (upliftbench.Card, upliftbench.TaskSet, Estimate, VersionComparison):
        schema = model.model_json_schema()
        for name, part in {model.__name__: schema, **schema["$defs"]}.items():
            found[f"json {name}"] = list(part.get("properties", ()))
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
    promised = names | {flag for flag in flags if flag.startswith("-")}
    assert sorted(word for word in promised if not is_shown(word)) == []


if __name__ == "__main__":
    assert not lost(), lost()
    lines = (
        f"{json.dumps(name)}: {json.dumps(items)}" for name, items in sorted(surface().items())
    )
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
