import json
import logging
from collections import Counter
from pathlib import Path

import pytest

from tests.support.cli import cli, unwrapped
from tests.support.files import commit, write, write_skill
from tests.support.runs import BODY, RULE, query, reader, run, setup, write_tasks
from tests.support.stand_in import Say, StandIn
from upliftbench import InputError, load_card
from upliftbench.render import render


def test_a_skill_that_holds_the_answer_helps():
    with StandIn(reader) as server:
        done = cli("run", *setup(30), *server.flags(), "--format", "json")
    card = json.loads(done.out)
    result = card["tier1"]
    assert (result["verdict"], result["uplift_pp"], result["placebo_effect_pp"]) == (
        "helps",
        100,
        0,
    )
    assert {name: arm["trials"] for name, arm in result["arms"].items()} == dict.fromkeys(
        ("baseline", "placebo", "treatment"), 90
    )
    assert (card["protocol"], card["tier0"]["skills"][0]["name"]) == ("2.2.0", "releases")
    assert f"127.0.0.1:{server.server_port}" in done.err
    assert query("SELECT protocol FROM plans") == [("2.2.0",)]


def test_length_alone_is_raw_gain_and_no_uplift():
    setup()
    with StandIn(lambda call: "heliotrope" if len(call.system) > 100 else "no") as server:
        result = run(server)
    assert (result.raw_gain_pp, result.uplift_pp, result.placebo_effect_pp) == (100, 0, 100)
    assert result.leading_verdict == "inconclusive"


def test_one_task_and_one_repeat_never_helps(caplog):
    setup(1)
    with StandIn(reader) as server:
        result = run(server, repeats=1)
    assert (result.uplift_pp, result.verdict, result.verdict_these_tasks) == (
        100,
        "inconclusive",
        "inconclusive",
    )
    assert "could not reach a verdict" in caplog.text


def test_the_logger_gets_warnings_as_warnings_and_progress_as_information(caplog):
    caplog.set_level(logging.INFO, "upliftbench")
    setup(1)
    with StandIn(reader) as server:
        run(server, "anthropic", repeats=1, flex=True, price=(1, 1))
    levels = {record.message: record.levelno for record in caplog.records}
    warnings = [line for line, level in levels.items() if level == logging.WARNING]
    assert len(warnings) == 2 < len(levels)
    assert "no flex service" in warnings[0] and "could not reach a verdict" in warnings[1]


def test_a_harmful_skill_fails_the_gate():
    with StandIn(lambda call: "no" if RULE in call.system else "heliotrope") as server:
        done = cli("run", *setup(), *server.flags(), "--fail-on", "hurts", code=1)
    assert "Hurts" in done.out
    cli("card", ".uplift/runs.db", "--fail-on", "helps,invalid")


def test_arms_rotate_within_blocks_and_rounds_are_shuffled():
    setup()
    with StandIn(reader) as server:
        run(server, concurrency=1)
    order = query("SELECT task, repeat, arm FROM attempts ORDER BY seq")
    blocks = [order[i : i + 3] for i in range(0, len(order), 3)]
    assert all(len({trial[:2] for trial in block}) == 1 for block in blocks)
    assert min(Counter(block[0][2] for block in blocks).values()) >= 5
    rounds = {tuple(block[0][0] for block in blocks if block[0][1] == n) for n in (1, 2, 3)}
    assert len(rounds) > 1


def test_requests_differ_only_in_the_skills_text():
    setup(1)
    with StandIn(reader) as server:
        run(server, repeats=1)
    rest = [{**call.body, "messages": call.body["messages"][1:]} for call in server.calls]
    assert rest == [rest[0]] * 3
    assert "seed" not in rest[0]
    everything = json.dumps([call.body for call in server.calls]).lower()
    assert not any(word in everything for word in ("placebo", "treatment", "baseline", "twin"))


def test_without_a_placebo_there_is_no_uplift():
    setup()
    with StandIn(reader) as server:
        result = run(server, arms=["baseline", "treatment"])
    assert (result.verdict, result.uplift_pp, result.raw_gain_pp) == ("no-placebo", None, 100)


def test_variants_and_revisions_are_compared_with_treatment():
    setup()
    write_skill(Path("releases"), "Ask somebody else for the codeword.")
    commit()
    write_skill(Path("releases"), BODY)
    with StandIn(reader) as server:
        result = run(server, against="HEAD", variant={"again": "releases"})
    gaps = {name: versus.difference_pp for name, versus in result.variants.items()}
    assert gaps == {"HEAD": 100, "again": 0}
    assert result.variants["HEAD"].ci95_these_tasks[0] > 0


def test_a_package_is_forced_whole_unless_selected_or_named_by_the_task():
    write_skill(Path("pack/alpha"), "Alpha says to count the apples.")
    write_skill(Path("pack/beta"), BODY)
    given = {"skill": "pack", "arms": ["treatment"], "repeats": 1}
    with StandIn(reader) as server:
        write_tasks(1)
        run(server, **given)
        run(server, **given, select="alpha")
        write_tasks(1, skill="beta")
        run(server, **given)
        write_tasks(1, skill="gamma")
        with pytest.raises(InputError, match='"gamma", which pack lacks'):
            run(server, **given)
    seen = [("apples" in call.system, RULE in call.system) for call in server.calls]
    assert seen == [(True, True), (True, False), (False, True)]
    assert server.calls[0].system.index("apples") < server.calls[0].system.index(RULE)


def test_a_change_of_model_is_flagged():
    setup()
    with StandIn(lambda call: Say("no", model=f"m-{call.number > 5}")) as server:
        result = run(server)
    assert (result.model, "model-changed" in result.flags) == ("m-True", True)


def test_a_dry_run_calls_no_model_and_its_plan_outlives_the_files():
    flags = setup()
    write(Path("releases"), {"evals/evals.json": "[]", "notes.md": "x", "private.md": "x"})
    with StandIn(reader) as server:
        flags += [*server.flags(), "--price", "1,2", "--exclude", "private.md", "--dry-run"]
        text = cli("run", *flags).out
        estimate = json.loads(cli("run", *flags, "--format", "json").out)
        assert not server.calls
        write_skill(Path("releases"), "Everything has changed.")
        Path("tasks.yaml").unlink()
        cli("run", "--plan", estimate["plan"], "--repeats", "9", code=2)
        done = cli("run", "--plan", estimate["plan"], "--format", "json")
    assert json.loads(done.out)["tier1"]["uplift_pp"] == 100
    assert (estimate["trials"], estimate["visible"]) == (
        54,
        ["releases/SKILL.md", "releases/notes.md"],
    )
    assert sorted(estimate["hidden"]) == ["releases/evals/evals.json", "releases/private.md"]
    assert estimate["cost_usd"] > 0
    assert estimate["plan"] in text and "80%" in text


def test_the_same_skill_as_a_variant_is_an_a_a_check():
    setup(3)
    with StandIn(reader) as server:
        again = run(server, variant={"again": "releases"}).variants["again"]
    assert (again.difference_pp, again.same_skill) == (0, True)


def test_half_a_character_in_a_reply_does_not_end_the_run():
    setup(1)
    with StandIn(lambda call: "heliotrope \ud83d") as server:
        assert run(server, repeats=1).arms["baseline"].mean_pct == 100


def test_a_run_that_fails_everywhere_is_not_told_to_buy_more_trials():
    setup(2)
    with StandIn(lambda call: "No idea.") as server:
        run(server)
    advice = unwrapped(render(load_card(".uplift/runs.db")).partition("What next")[2])
    assert "Every arm fails" in advice and "more trials" not in advice
