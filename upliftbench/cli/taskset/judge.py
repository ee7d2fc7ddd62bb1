"""`upliftbench taskset judge`: measure a judge against answers of known quality."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from upliftbench.cli.options import format_option, say
from upliftbench.cli.run_options import run_options
from upliftbench.spec.options import PACE, RunOptions
from upliftbench.spec.protocol import MIN_KAPPA, MIN_KAPPA_SAMPLES

if TYPE_CHECKING:
    from upliftbench.authoring.agreement import Measurement

MEANINGS = {
    "B": f"Grade B: κ is {MIN_KAPPA} or more.",
    "C": f"Grade C, never ranked: κ is under {MIN_KAPPA}. Try a stronger judge.",
    None: f"Grade B, uncalibrated: κ counts from {MIN_KAPPA_SAMPLES} answers. Label more.",
}


def _text(result: Measurement, grade: str | None) -> Iterator[str]:
    from upliftbench.authoring.agreement import passes

    summary = result.summary
    counts = Counter((answer.passes, passes(score)) for answer, score in result.scored)
    judges = ", ".join(summary.models)
    yield f"{judges}: Cohen's κ = {summary.kappa:.2f} on {summary.samples} answers."
    yield MEANINGS[grade]
    yield "\n               judged pass  judged fail"
    for label, word in ((True, "pass"), (False, "fail")):
        yield f"labelled {word}  {counts[label, True]:11}  {counts[label, False]:11}"
    if counts[True, False] or counts[False, True]:
        yield "\nWhere they differ:"
    for answer, score in result.scored:
        if answer.passes != passes(score):
            word = "pass" if answer.passes else "fail"
            yield f"  {answer.name}: labelled {word}, scored {score:.2f}"
    if result.faults:
        yield "\nLeft out, because the judge gave no verdict:"
        yield from (f"  {fault}" for fault in result.faults)


def _json(result: Measurement, grade: str | None) -> dict[str, object]:
    return result.summary.model_dump(exclude={"disagreement"}) | {
        "grade": grade or "B",
        "calibrated": grade is not None,
        "answers": [
            {"name": answer.name, "label": "pass" if answer.passes else "fail", "score": score}
            for answer, score in result.scored
        ],
        "faults": result.faults,
    }


@click.command("judge")
@click.argument("path")
@click.option(
    "--labels",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A CSV with the columns task,answer,label. By default, the tasks' examples are used.",
)
@run_options(
    PACE, "judge", "judge_base_url", "model", "base_url", "max_reasoning_tokens", "use_login"
)
@format_option("json")
def command(path: str, labels: Path | None, options: RunOptions, format: str) -> None:
    """Measure how well a judge agrees with answers of known quality (Cohen's κ).

    The result is kept beside the task set, and sets the grade of later runs with that judge.

    \b
    Example:
      upliftbench taskset judge tasksets/briefs --judge openai:gpt-6-luna --labels labels.csv
    """
    from upliftbench.analysis.judging import grade_of
    from upliftbench.authoring.agreement import measure_agreement
    from upliftbench.runner.base import Runner

    with Runner(options, say) as runner:
        result = measure_agreement(path, labels, runner)
    grade = grade_of(result.summary)
    if format == "json":
        click.echo(json.dumps(_json(result, grade), indent=2, ensure_ascii=False))
    else:
        click.echo("\n".join(_text(result, grade)))
    say(f"Recorded in {result.record}. Commit it with the task set.")
