"""What was measured, exactly, and the command that measures it again."""

from collections.abc import Iterator

from upliftbench.render.labels import Labels
from upliftbench.render.view import Block, Command, Facts, Section
from upliftbench.spec.card import Card


def sections(card: Card, t: Labels) -> Iterator[Section]:
    package, run = card.package, card.tier1
    facts = {"repository": package.repository, "commit": package.commit, "digest": package.digest}
    command = "upliftbench probe ." if card.tier0 else None
    if run:
        command = run.command
        facts |= {"taskset": run.taskset_digest, "experiment": run.experiment, "date": run.date}
        facts["harness"] = " ".join(filter(None, (run.harness, run.harness_version)))
    blocks: list[Block] = [Command(command)] if command else []
    if rows := [(t(f"reproduce.{key}"), value) for key, value in facts.items() if value]:
        blocks.append(Facts(rows))
    if blocks:
        yield Section("reproduce", t("reproduce.title"), blocks, "page")
