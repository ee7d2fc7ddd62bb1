"""What the search for a broken task found: all of a check's card, and a part of a run's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from upliftbench.render.figures import interval, percent, signed
from upliftbench.render.labels import Labels
from upliftbench.render.sections.package import MOST_NAMED
from upliftbench.render.view import (
    Block,
    Command,
    Headline,
    Item,
    Items,
    Quote,
    Section,
    Sentence,
    Tone,
)
from upliftbench.spec.card import Card
from upliftbench.spec.search import ChangedSection, FollowedTask, SearchResult
from upliftbench.spec.skill import SKILL_FILE, is_context_file
from upliftbench.spec.tier1 import EditResult, Tier1

MOST_SUSPECTS = 5


def section_name(section: ChangedSection, t: Labels, *, with_skill: bool = False) -> str:
    is_main = section.file == SKILL_FILE or is_context_file(section.file)
    if not section.heading:
        name = t("check.opening", file=section.file) if is_main else section.file
    elif is_main:
        name = t("check.heading", heading=section.heading)
    else:
        name = t("check.heading_in", heading=section.heading, file=section.file)
    if with_skill:
        name = t("check.of_skill", name=name, skill=section.skill)
    return t("check.section", name=name, how=t(f"check.{section.how}"))


def _named(sections: Sequence[ChangedSection], run: Tier1, t: Labels) -> str:
    with_skill = len({section.skill for section in run.changes}) > 1
    return t.listed([section_name(one, t, with_skill=with_skill) for one in sections], MOST_NAMED)


def followed_sentence(task: FollowedTask, run: Tier1, t: Labels) -> str:
    old, new = percent(task.old_pct, 0), percent(task.new_pct, 0)
    said = t("check.scores", old=old, new=new, n=task.pairs)
    if covered := [section for section in run.changes if task.id in (section.tasks or ())]:
        said += t("card.space") + t("check.covers", names=_named(covered, run, t))
    return said


def held_out_blocks(shown: Iterable[str], run: Tier1, t: Labels) -> Iterator[Block]:
    """Warn an author who is about to mend the skill for a held-out task."""
    if names := [task for task in shown if task in run.held_out]:
        yield Sentence(t("failing.held_out_advice", names=t.listed(names, MOST_NAMED)))


def search_blocks(search: SearchResult, run: Tier1, t: Labels) -> Iterator[Block]:
    """Yield the broken tasks, each with an old and a new answer, and then those in doubt."""
    answers = {pair.task: pair for pair in run.answers}
    shown: list[tuple[FollowedTask, str, Tone]] = [(x, "broke", "bad") for x in search.broken]
    shown += [(task, "doubt", "warn") for task in search.suspects[:MOST_SUSPECTS]]
    rows = []
    for task, tag, tone in shown:
        rows.append(Item(followed_sentence(task, run, t), t(f"check.{tag}"), task.id, tone))
        if pair := answers.get(task.id):
            yield Items(rows)
            rows = []
            yield Quote(t("check.old"), pair.old or t("check.no_answer"))
            yield Quote(t("check.new"), pair.new or t("check.no_answer"))
            if pair.reason:
                yield Quote(t("check.reason"), pair.reason)
    if rows:
        yield Items(rows)
    if more := search.suspects[MOST_SUSPECTS:]:
        yield Sentence(t("check.more_in_doubt", n=len(more)))
    yield from held_out_blocks((task.id for task, _, _ in shown), run, t)
    if search.broken:
        yield Sentence(t("check.stopped", n=search.trials), quiet=True)


def untested_sections(card: Card, t: Labels) -> Iterator[Section]:
    """Say which changes the tasks may not test."""
    if not (run := card.tier1):
        return
    blocks: list[Block] = []
    if uncovered := [section for section in run.changes if section.tasks == ()]:
        blocks.append(Sentence(t("check.uncovered", names=_named(uncovered, run, t))))
    if unmapped := [section for section in run.changes if section.tasks is None]:
        blocks.append(Sentence(t("check.unmapped", names=_named(unmapped, run, t))))
    if new := run.new_skills:
        blocks.append(Sentence(t("check.new_skills", n=len(new), names=t.listed(new, MOST_NAMED))))
    if blocks:
        yield Section("untested", t("check.untested"), blocks)


def _is_unfinished(run: Tier1) -> bool:
    search = run.edit.search if run.edit else None
    return not search or search.is_open or bool({"partial", "lost-trials"}.intersection(run.flags))


def edit_scope(edit: EditResult, t: Labels) -> str:
    return t("edit.scope", ref=edit.against, tasks=t("says.these_tasks", n=edit.n_tasks))


def headline_of_check(run: Tier1, t: Labels) -> Headline:
    edit = run.edit
    if not (edit and edit.search):
        return Headline(t("check.no_verdict"), t("edit.partial"), "warn")
    scope = edit_scope(edit, t)
    if edit.verdict == "worse" and edit.broken:
        names = t.listed(edit.broken, MOST_NAMED)
        count = len(edit.broken)
        return Headline(t("check.broken", n=count), t("check.worse", names=names), "bad", scope)
    if edit.verdict == "worse":
        rows = [row.name for row in run.skills if row.edit and row.edit.verdict == "worse"]
        change, bounds = signed(edit.difference_pp), interval(edit.ci95_these_tasks)
        said = t("check.worse_overall", change=change, interval=bounds)
        if rows and len(run.skills) > 1:
            said = t(
                "edit.skills_worse", n=len(rows), names=t.listed(rows, MOST_NAMED), change=change
            )
        return Headline(t("standing.worse"), said, "bad", scope)
    if edit.unfit or _is_unfinished(run):
        return Headline(t("check.no_verdict"), t(f"edit.{edit.unfit or 'partial'}"), "warn", scope)
    if undecided := edit.search.undecided:
        said = t("check.undecided", names=t.listed(undecided, MOST_NAMED))
        return Headline(t("check.no_verdict"), said, "warn", scope)
    trials = sum(arm.trials for arm in run.arms.values()) + edit.search.trials
    in_doubt = edit.search.suspects or run.left_out or any(_unfit_rows(run))
    return Headline(
        t("check.none"), t("check.compared", n=trials), "warn" if in_doubt else "good", scope
    )


def _unfit_rows(run: Tier1) -> Iterator[tuple[str, str]]:
    for row in run.skills:
        if row.edit and row.edit.unfit in ("floor", "not-activated") and len(run.skills) > 1:
            yield row.name, row.edit.unfit


def _reach(run: Tier1, edit: EditResult, search: SearchResult, t: Labels) -> Iterator[Block]:
    """Say what a check that found nothing would have found, and what it leaves open."""
    falls = []
    for one in run.would_catch:
        chance = min(5 * round(one.chance_pct / 5), 99)  # no simulation shows a certainty
        falls.append(t("check.fall", old=one.old_pct, new=one.new_pct, chance=chance))
    if falls:
        yield Sentence(t("check.would_catch", falls=t("card.comma").join(falls)))
    if search.tasks_passed < edit.n_tasks:
        yield Sentence(t("check.could_break", n=search.tasks_passed, total=edit.n_tasks))
    if gained := [task.id for task in run.tasks if task.gain_over(edit.against) > 0]:
        yield Sentence(t("check.gained", names=t.listed(gained, MOST_NAMED)))
    if edit.verdict in ("safe", "better") and not run.left_out:
        yield Sentence(t(f"check.{edit.verdict}", margin=f"{edit.margin_pp:g}"))
    else:
        yield Sentence(t("check.not_shown_safe"))


def check_sections(card: Card, t: Labels) -> Iterator[Section]:
    run = card.tier1
    assert run
    edit = run.edit
    blocks: list[Block] = [headline_of_check(run, t)]
    if edit and edit.search:
        if edit.broken and edit.ci95_these_tasks[1] < 0:
            change, bounds = signed(edit.difference_pp), interval(edit.ci95_these_tasks)
            blocks.append(Sentence(t("check.mean_fell", change=change, interval=bounds)))
        blocks += search_blocks(edit.search, run, t)
        for name, why in _unfit_rows(run):
            blocks.append(Sentence(t("check.of_row", name=name, said=t(f"edit.{why}"))))
        is_decided = not (_is_unfinished(run) or edit.search.undecided)
        if edit.verdict not in (None, "worse") and is_decided:
            blocks += _reach(run, edit, edit.search, t)
    yield Section("check", "", blocks)


def next_after_check(card: Card, t: Labels, commands: Mapping[str, str]) -> Iterator[Section]:
    run = card.tier1
    assert run
    edit = run.edit
    if edit and edit.verdict == "worse":
        advice, command = "edit_worse", "view"
    elif not (edit and edit.search) or _is_unfinished(run):
        advice, command = "partial", "run"
    elif edit.unfit == "floor":
        advice, command = "floor", "view"
    elif edit.search.suspects:
        advice, command = "check_doubt", "more"
    else:
        return
    blocks: list[Block] = [Sentence(t(f"next.{advice}"))]
    if command in commands:
        blocks.append(Command(commands[command]))
    yield Section("next", t("next.title"), blocks)
