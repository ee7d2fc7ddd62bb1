"""What an author needs while editing: is the edit safe, which tasks fail, and what to run next."""

import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke, refusal, unwrapped
from tests.support.files import commit, write_skill
from tests.support.runs import BODY, DB, RULE, reader, run, setup
from tests.support.stand_in import Error, StandIn
from upliftbench.analysis.audit import audit_file
from upliftbench.files.cards import read_card

pytestmark = pytest.mark.slow

WITHOUT = "# Releases\n\nAsk somebody else for the codeword."
REWORDED = f"{BODY} Thank them too."


def edited(old, new, tasks=6):
    flags = setup(tasks)
    write_skill(Path("releases"), old)
    commit()
    write_skill(Path("releases"), new)
    return ["run", *flags, "--against", "HEAD"]


@pytest.mark.parametrize(
    ("old", "new", "repeats", "opening", "codes"),
    [
        (WITHOUT, BODY, 3, "Better", (0, 0)),
        (BODY, REWORDED, 12, "Safe", (0, 0)),
        (BODY, REWORDED, 3, "Not shown safe", (0, 1)),
        (BODY, WITHOUT, 3, "Worse", (1, 1)),
    ],
)
def test_the_card_opens_with_the_edits_verdict_and_gates_on_it(old, new, repeats, opening, codes):
    with StandIn(reader) as server:
        flags = [
            *edited(old, new),
            *server.flags(),
            "--repeats",
            repeats,
            "--arms=placebo,treatment",
        ]
        text = cli(*flags, "--fail-on", "worse", code=codes[0]).out
    cli("card", DB, "--fail-on", "not-shown-safe", code=codes[1])
    assert text.split("\n\n")[1].startswith(opening)
    assert "HEAD · Exactly these tasks" not in text  # a second interval for the same change


def test_the_old_words_of_the_gate_still_read_the_uplift():
    with StandIn(reader) as server:
        flags = [*edited(BODY, REWORDED), *server.flags()]
        cli(*flags, "--fail-on", "inconclusive,hurts")
        assert "helps" in cli(*flags, "--fail-on", "helps", code=1).err


def test_the_advised_command_decides_with_the_trials_that_it_promised():
    with StandIn(reader) as server:
        flags = [*edited(BODY, REWORDED), *server.flags()]
        edit = json.loads(invoke(*flags, "--format", "json"))["tier1"]["edit"]
        text, paid = invoke(*flags), len(server.calls)
        (command,) = [line for line in text.splitlines() if "upliftbench run" in line]
        again = shlex.split(command.replace("URL", server.url()))[1:]
        after = json.loads(invoke(*again, "--format", "json"))["tier1"]["edit"]
    assert f"{edit['more_trials']} more trials" in unwrapped(text)
    assert (edit["verdict"], after["verdict"]) == ("not-shown-safe", "safe")
    assert len(server.calls) - paid == edit["more_trials"]


@pytest.mark.parametrize(("new", "verdict"), [(WITHOUT, "worse"), (REWORDED, "safe")])
def test_an_early_stop_waits_for_the_edits_answer_and_the_card_follows(new, verdict):
    with StandIn(reader) as server:
        flags = [*edited(BODY, new), *server.flags(), "--repeats", 40, "--stop-early", "--save"]
        invoke(*flags)
    (table,) = Path("results").glob("*.csv")
    card = read_card(table.with_suffix(".json"))
    assert (card.tier1.edit.verdict, "stopped-early" in card.tier1.flags) == (verdict, True)
    assert 4 * card.tier1.edit.blocks <= len(server.calls) < 40 * 6 * 4 * 0.7
    assert audit_file(card, table) is None
    forged = card.tier1.edit.model_copy(update={"verdict": "better"})
    tier1 = card.tier1.model_copy(update={"edit": forged})
    assert "edit" in audit_file(card.model_copy(update={"tier1": tier1}), table)


def test_two_versions_that_both_fail_everything_are_not_called_safe():
    with StandIn(lambda call: "No idea.") as server:
        flags = [*edited(BODY, REWORDED), *server.flags(), "--repeats", 12, "--arms=treatment"]
        assert "no verdict (floor)" in refusal(*flags, "--fail-on", "worse")


def test_an_old_version_whose_trials_are_lost_gives_no_verdict():
    def loses_the_old(call):
        is_old = RULE in call.system and "Thank" not in call.system
        return Error(500) if is_old and "release 0" in call.prompt else reader(call)

    with StandIn(loses_the_old) as server:
        flags = [*edited(BODY, REWORDED), *server.flags(), "--retries", 0, "--format", "json"]
        edit = json.loads(cli(*flags, code=3).out)["tier1"]["edit"]
    assert edit["verdict"] is None


def test_a_gate_on_an_edit_needs_one_before_any_call():
    with StandIn(reader) as server:
        assert "--against" in refusal("run", *setup(), *server.flags(), "--fail-on", "worse")
    assert not server.calls


def uneven(call):
    """The skill breaks t0, and t1 fails in every arm."""
    breaks = "release 0" in call.prompt and RULE in call.system
    return "I cannot say." if breaks or "release 1" in call.prompt else "heliotrope"


def test_the_card_names_lost_and_failing_tasks_with_the_graders_reason():
    setup()
    with StandIn(uneven) as server:
        result = run(server)
    text = unwrapped(invoke("card", DB))
    assert [task.id for task in result.failing_tasks] == ["t0", "t1"]
    assert "lacks" in result.reasons["t0"]
    assert text.index("worse t0") < text.index(result.reasons["t0"]) < text.index("still fails t1")
    assert "upliftbench view" in text.partition("What next")[2]


def test_a_saved_card_holds_no_reason_since_one_can_quote_an_answer_key():
    with StandIn(uneven) as server:
        invoke("run", *setup(), *server.flags(), "--save")
    assert not [path for path in Path("results").iterdir() if "heliotrope" in path.read_text()]


def test_a_skill_that_helps_is_sent_on_to_ablate():
    with StandIn(reader) as server:
        text = invoke("run", *setup(), *server.flags())
        (command,) = [line for line in text.splitlines() if "upliftbench ablate" in line]
        dry = invoke(*shlex.split(command.replace("URL", server.url()))[1:], "--dry-run")
    assert "at most" in dry


@pytest.mark.parametrize("arms", ["baseline", "baseline,placebo"])
def test_a_run_without_the_skill_has_no_failing_tasks(arms):
    with StandIn(lambda call: "heliotrope") as server:
        assert "Tasks to look at" not in invoke("run", *setup(2), *server.flags(), "--arms", arms)
    assert "Open " in invoke("view")


def test_a_dry_run_changes_no_stored_verdict():
    with StandIn(reader) as server:
        flags = [*edited(BODY, REWORDED), *server.flags()]
        invoke(*flags)
        with closing(sqlite3.connect(DB)) as db, db:
            old = "protocol = '1.0.0', body = json_set(body, '$.config.protocol', '1.0.0')"
            db.execute(f"UPDATE plans SET {old}")
        before = invoke("card", DB)
        for more in ([], ["--margin", 90]):
            invoke(*flags, *more, "--dry-run")
            assert invoke("card", DB) == before
        assert "protocol 1.0.0" in before
        assert "protocol 2.2.0" in invoke(*flags)
