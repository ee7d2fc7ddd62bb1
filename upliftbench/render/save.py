"""Write a card, its trials and its badge into a folder of results."""

import re
from pathlib import Path

from upliftbench.files.cards import read_card
from upliftbench.render.badge import badge_of
from upliftbench.render.labels import as_caveats
from upliftbench.render.plain import card_json
from upliftbench.spec.base import content_hash
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.probes import ConstraintResult, ProbeResult
from upliftbench.spec.protocol import ARMS
from upliftbench.spec.sections import Cause
from upliftbench.spec.tier0 import Ability, SkillCost
from upliftbench.spec.tier1 import Tier1

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_PROGRAM_AND_SUBCOMMAND = re.compile(r"[^\s=@]+(?: [a-z][a-z-]*)?(?![^\s*])")


def save(card: Card, trials_csv: str | None, folder: Path) -> list[Path]:
    """A card replaces an earlier one of the same package and setting, and no other.

    An unfinished run does not replace a finished one. It stands beside it until it is finished.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stem = _free_stem(card, folder)
    aside = f"{stem}--unfinished"
    if not _is_unfinished(card):
        for path in folder.glob(f"{aside}.*"):
            path.unlink()
    elif _holds_a_finished_run(folder / f"{stem}.json"):
        stem = aside
    texts = {
        ".json": card_json(for_publishing(card)),
        ".csv": trials_csv,
        ".badge.svg": badge_of(card).svg(),
    }
    return [
        write_file(folder / f"{stem}{suffix}", text)
        for suffix, text in texts.items()
        if text is not None
    ]


def _is_unfinished(card: Card) -> bool:
    """Whether the same command would run more trials."""
    run = card.tier1
    return run is not None and ("partial" in run.flags or run.has_trials_to_retry)


def _holds_a_finished_run(path: Path) -> bool:
    try:
        return not _is_unfinished(read_card(path))
    except (FileNotFoundError, InputError):
        return False


def for_publishing(card: Card) -> Card:
    """Return the card without what it quotes: descriptions, headings, rules, reasons, commands."""
    probes = {name: _without_rules(probe) for name, probe in card.probes.items()}
    card = card.model_copy(update={"probes": probes})
    if card.tier1:
        card = card.model_copy(update={"tier1": _without_transcripts(card.tier1)})
    if not card.tier0:
        return card
    skills = tuple(map(_without_quotations, card.tier0.skills))
    public: dict[str, object] = {"skills": skills}
    if card.tier0.abilities:
        public["abilities"] = tuple(map(_without_arguments, card.tier0.abilities))
    return card.model_copy(update={"tier0": card.tier0.model_copy(update=public)})


def _without_arguments(ability: Ability) -> Ability:
    """Cut a grant to its program and subcommand, since its arguments may hold a password."""
    tool, _, scope = ability.what.removesuffix(")").partition("(")
    if ability.kind != "grant" or not scope:
        return ability
    plain = _PROGRAM_AND_SUBCOMMAND.match(scope)
    kept = plain[0] if plain else ""
    if scope.removeprefix(kept).strip() in ("", "*"):
        return ability
    return ability.model_copy(update={"what": f"{tool}({f'{kept} …'.lstrip()})"})


def _without_transcripts(run: Tier1) -> Tier1:
    if run.reasons:
        run = run.model_copy(update={"reasons": {}})
    if run.held_out:  # a card names them only to advise the author
        run = run.model_copy(update={"held_out": ()})
    if run.answers or run.changes:
        run = run.model_copy(update={"answers": (), "changes": ()})
    if run.sections:
        sections = tuple(one.model_copy(update={"heading": None}) for one in run.sections)
        run = run.model_copy(update={"sections": sections})
    if run.causes:
        causes = {task: Cause(kind=cause.kind) for task, cause in run.causes.items()}
        run = run.model_copy(update={"causes": causes})
    if run.left_out:
        run = run.model_copy(update={"left_out": tuple(x.without_detail for x in run.left_out)})
    kept = [said for said in run.caveat_phrases if said.id != "caveat.quoted-command"]
    if len(kept) < len(run.caveat_phrases):
        run = run.model_copy(update=as_caveats(kept))
    return run


def _without_quotations(skill: SkillCost) -> SkillCost:
    sections = tuple(one.model_copy(update={"heading": None}) for one in skill.sections)
    return skill.model_copy(update={"description": None, "sections": sections})


def _without_rules(probe: ProbeResult) -> ProbeResult:
    if not isinstance(probe, ConstraintResult):
        return probe
    lists = {
        name: tuple(rule.model_copy(update={"text": None}) for rule in getattr(probe, name))
        for name in ("rules", "untested")
    }
    return probe.model_copy(update=lists)


def write_file(path: Path, text: str) -> Path:
    """Replace a file whole. A symlink in its place is replaced, not followed."""
    draft = path.with_name(f".{path.name}.part")
    draft.unlink(missing_ok=True)
    draft.write_bytes(text.encode())
    return draft.replace(path)


def slug(text: str, limit: int = 40) -> str:
    """Turn text into a part of a file name or URL that is valid on any system."""
    name = re.sub(r"[^a-z0-9]+", "-", text.lower())[:limit].strip("-")
    if not name or _WINDOWS_DEVICE.fullmatch(name):
        return f"{name or 'skill'}-{content_hash(text)[:8]}"
    return name


def identity_of(card: Card) -> list[str | None]:
    """Return what two cards have in common if saving one replaces the other."""
    identity = [card.package.name, card.package.repository]
    if run := card.tier1:
        identity += [run.taskset, run.taskset_digest, run.model, run.harness, run.activation]
        if run.is_a_check:  # it must not replace a run's card, or the check of another edit
            identity.append(run.experiment)
        else:  # a run with fewer --arms must not replace the full card
            identity += [arm for arm in ARMS if arm not in run.arms]
    return [*identity, *_probe_setting(card)]


def _probe_setting(card: Card) -> list[str]:
    """List the probes that needed a model, and their models.

    A card that has any was paid for, so a card without them must not replace it.
    """
    probes = card.measured_probes
    return [*sorted(probes), *sorted({probe.model for probe in probes.values() if probe.model})]


def _free_stem(card: Card, folder: Path) -> str:
    parts: list[str | None] = [card.package.name or "skill"]
    if run := card.tier1:
        parts += [run.taskset or "trials", run.model, run.harness, run.activation]
        if run.is_a_check:
            parts.append("check")
        else:
            parts += [f"no-{arm}" for arm in ARMS if arm not in run.arms]
    elif probed := _probe_setting(card):
        parts += ["probes", probed[-1]]
    stem = "--".join(slug(part) for part in parts if part)
    identity = identity_of(card)
    marked = f"{stem}--{content_hash(identity)[:8]}"
    if (folder / f"{marked}.json").exists():
        return marked
    try:
        return stem if identity_of(read_card(folder / f"{stem}.json")) == identity else marked
    except FileNotFoundError:
        return stem
    except InputError:
        return marked
