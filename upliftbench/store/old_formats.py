"""Fill in the values that earlier releases stored as English, or elsewhere, or not at all.

Stored plans and transcripts, and the cards that commands take as sources, are read through here.
"""

import json
import re
import shlex
from typing import Any

from upliftbench.spec.card import Card
from upliftbench.spec.invocation import ARGUMENT, Invocation
from upliftbench.spec.options import FLAGS, RunOptions
from upliftbench.spec.protocol import ARMS, PLACEBO, Kind
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier1 import Tier1
from upliftbench.spec.transcript import Cap, CapKind, Transcript
from upliftbench.store.database import Database

# These are the words that formats 1 and 2 stored. They never follow today's messages.
_KINDS: dict[str, Kind] = {"run": "run", "probe": "probe", "taskset": "calibration"}
_CAP = re.compile(r"the cap of (\S+) (.+)")
_CAP_UNITS: dict[str, CapKind] = {
    "turns": "turns",
    "tokens": "tokens",
    "seconds": "seconds",
    "output tokens": "output_tokens",
    "reasoning tokens": "reasoning_tokens",
    "MB of disk": "disk_mb",
    "MB of memory": "memory_mb",
    "processes": "processes",
}
_FULL_CONTEXT = "the model's context"
_CAP_TO_FILL_IN = "USD"


def plan_of_today(db: Database, body: str) -> str:
    """Return the JSON of a stored plan in today's layout."""
    plan = json.loads(body)
    if "invocation" in plan.get("config", {}):
        return body
    if terms := plan.pop("terms", None):
        # Format 1 kept the config under this key, with the twin's summary in it.
        plan["config"] = terms
        plan["twins"] = {PLACEBO: terms["twin"]} if terms.get("twin") else {}
    plan["config"]["invocation"] = _invocation(db, plan).model_dump()
    return json.dumps(plan)


def _kind_of(command: str | None) -> Kind | None:
    words = (command or "").split()
    return _KINDS.get(words[1]) if len(words) > 1 else None


def _invocation(db: Database, plan: dict[str, Any]) -> Invocation:
    config = plan["config"]
    model = plan["setup"]["model"]
    kind = config.get("kind") or _kind_of(config.get("command"))
    if not kind:
        kind = "run" if config.get("tier0") else "study"
    words = shlex.split(config.get("command") or "")
    options = _options(words[3:] if kind == "calibration" else words[2:])
    if model["provider"] != "local" and str(options.get("model")).startswith("local:"):
        # Any model whose name ended in .gguf was recorded as the embedded one.
        options["model"] = f"{model['provider']}:{model['id']}"
    if options and _was_charged(db, plan["experiment"]):
        # Its --max-cost was not stored. A command with none would spend without a limit.
        options["max_cost"] = _CAP_TO_FILL_IN
    if options and model.get("price"):
        options["price"] = model["price"]
    return Invocation(kind=kind, options=options)


def _was_charged(db: Database, experiment: str) -> bool:
    return bool(db.rows("SELECT 1 FROM charges WHERE experiment = ? LIMIT 1", experiment))


def _options(words: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    rest = iter(words)
    for word in rest:
        name = word.removeprefix("--").replace("-", "_")
        default = RunOptions.model_fields[name].default if name in FLAGS else None
        if not word.startswith("--"):
            options[ARGUMENT] = word
        elif default is False:
            options[name] = True
        elif default == ():
            options.setdefault(name, []).append(next(rest, ""))
        elif default == {}:
            label, _, path = next(rest, "").partition("=")
            options.setdefault(name, {})[label] = path
        else:
            options[name] = next(rest, "")
    return options


def name_in_format_1(skill: Skill, package_name: str) -> str:
    """Return the name that a skill of format 1 ran under, which its plan did not store.

    A lone skill with no `name:` is called after its folder, which only the package's name kept.
    """
    if skill.path != "." or str(skill.frontmatter.get("name") or "").strip():
        return skill.name
    return package_name.removesuffix(" (probe)")


def transcript_of_today(stored: Transcript) -> Transcript:
    filled: dict[str, object] = {}
    if stored.ending == "capped" and stored.cap is None:
        filled["cap"] = _cap(stored.detail)
    # Format 1 stored a reply with its thinking tags, and format 2 pooled it so.
    filled["messages"] = tuple(
        one.without_thinking_tags() if one.role == "assistant" and not one.thinking else one
        for one in stored.messages
    )
    return stored.model_copy(update=filled)


def _cap(detail: str) -> Cap:
    if detail == _FULL_CONTEXT:
        return Cap(kind="context")
    found = _CAP.fullmatch(detail)
    if found and found[2] in _CAP_UNITS:
        return Cap(kind=_CAP_UNITS[found[2]], limit=float(found[1]))
    return Cap(kind="workspace")


def card_of_today(saved: Card) -> Card:
    run = saved.tier1
    if not run or run.kind:
        return saved
    kind = _kind_of(run.command)
    if not kind:
        return saved
    return saved.model_copy(update={"tier1": run.model_copy(update={"kind": kind})})


def fields_to_keep_absent(run: Tier1) -> set[str]:
    """Name the field whose absence marks a card of format 1, so that no copy of one adds it."""
    return {"verdict_without_capped"} - run.model_fields_set


def as_its_release_gave_it(expected: Tier1, run: Tier1) -> Tier1:
    """Turn today's figures into those that the release which saved `run` would have written.

    Format 1 had no flags for caps and floors, and it could find no effect at the floor. Variants
    had no verdicts of their own, so their lost trials could make the whole run invalid.
    """
    is_format_1 = bool(fields_to_keep_absent(run))
    if not is_format_1:
        return expected
    fields = ("verdict", "verdict_these_tasks")
    flags = tuple(flag for flag in expected.flags if flag not in ("floor", "caps-decide"))
    verdicts = {}
    if expected.is_at_floor:
        verdicts = {name: "no-effect" for name in fields if getattr(run, name) == "no-effect"}
    variants = {
        name: variant.model_copy(update=dict.fromkeys(fields, None))
        for name, variant in expected.variants.items()
    }
    a_variant_lost_trials = any(arm.errors for name, arm in run.arms.items() if name not in ARMS)
    if run.verdict == "invalid" and a_variant_lost_trials:
        verdicts = dict.fromkeys(fields, "invalid")
        flags = tuple(flag for flag in flags if flag != "lost-could-overturn")
    return expected.model_copy(update={"flags": flags, "variants": variants, **verdicts})
