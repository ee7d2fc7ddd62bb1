"""This is the command line. Each command is one module, imported only when it is called."""

import gc
import io
import os
import signal
import sys

import click

from upliftbench import __version__
from upliftbench.cli.lazy import LazyGroup
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.protocol import CONFIG

EXIT_GATE_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INCOMPLETE = 3
EXIT_INTERRUPTED = 130

# Each summary stands here, so that --help need import no command.
COMMANDS = {
    "demo": "Show a card of a bundled skill.",
    "init": "Write upliftbench.yaml, a starter task set and the workflows.",
    "doctor": "Say what is installed, and how to get the rest.",
    "probe": "Count a skill's tokens and check its shape, at no cost.",
    "placebo": "Write a skill's twin, which teaches nothing.",
    "taskset": "Write, import and check task sets.",
    "run": "Measure a skill against its placebo.",
    "check": "Find the task that an edit broke.",
    "card": "Print the card of a run, or of another tool's results.",
    "view": "Write one page with every answer of a run.",
    "ablate": "Find which sections the tasks need.",
    "compare": "Compare two runs of a skill on the tasks that both have.",
    "pool": "Join shards, or independent runs of one experiment.",
    "runs": "Inspect, export, annotate, regrade and redo stored trials.",
    "study": "Study a skill on models of several sizes.",
    "badge": "Write a badge for a card.",
    "site": "Build the leaderboard.",
    "pr-comment": "In GitHub Actions, probe a path and comment on the pull request.",
    "prices": "Show models' prices.",
}


class _Configured(LazyGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and name not in ("demo", "init") and CONFIG.is_file():
            from upliftbench.cli.config import default_map

            ctx.default_map = default_map(ctx, CONFIG, command, rest)
        return name, command, rest


@click.group(
    cls=_Configured,
    package=__name__,
    names=list(COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="upliftbench")
def cli() -> None:
    """Does an Agent Skill help, or is it only more text?

    \b
    Example:
      upliftbench demo
    """


def _fail(message: str) -> int:
    click.echo(f"error: {' '.join(message.split())}", err=True)
    return EXIT_BAD_INPUT


def _exit_code() -> int:
    try:
        return cli.main(prog_name="upliftbench", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as usage:
        usage.show()
        return EXIT_BAD_INPUT
    except click.ClickException as error:
        return _fail(error.format_message())
    except InputError as error:
        return _fail(str(error))
    except IncompleteRunError as error:
        reason = " ".join(str(error).split())
        click.echo(f"incomplete: {reason}. To go on, {error.next_step}", err=True)
        return EXIT_INCOMPLETE
    except (click.Abort, KeyboardInterrupt):
        return EXIT_INTERRUPTED
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return _fail(f"{where}{error.strerror or error}")


def main() -> None:
    # Cards hold Chinese and drawing characters, which a Windows pipe's code page lacks.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # A large run holds many records and few cycles, so frequent collection only scans them again.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = _exit_code()
    gc.freeze()  # The system frees memory faster than a last collection would.
    sys.exit(code)
