"""What a card says first, and that a newcomer can read it."""

import json
import re

import pytest

from tests.render.cards import arm, edit, finding, measured, static
from tests.support.agent_clis import need_sandbox
from tests.support.cli import invoke, unwrapped
from tests.support.judges import questions
from tests.support.runs import DB, ONE_CALL, query, reader, run, setup
from tests.support.stand_in import StandIn
from upliftbench.render import render
from upliftbench.render.run_page import draw_run
from upliftbench.spec.reports import SeenRun, Version

TITLES = ("Helps", "Arms", "Read with care", "Tasks to look at", "What next")


def with_findings():
    card = measured(flags=["lost-trials"])
    return card.model_copy(update={"tier0": static(findings=[finding("error")]).tier0})


def test_a_runs_card_is_about_one_screen_and_keeps_its_caveats():
    short = render(with_findings(), short=True)
    assert [line for line in short.splitlines() if line in TITLES] == list(TITLES)
    assert len(short.splitlines()) <= 40
    assert not re.search("Uninstall|Behaviour|Overhead|link-broken", short)
    assert "cost $0.42. The static probes found 1 error. --full prints" in unwrapped(short)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_on_the_whole_card_what_broke_comes_before_the_details(format):
    card = with_findings()
    run = card.tier1.model_copy(update={"reasons": {"task-0": "lacks 'x'"}})
    whole = render(card.model_copy(update={"tier1": run}), format)
    places = [whole.index(title) for title in (*TITLES[1:], "Figures", "Findings", "Uninstall")]
    assert places == sorted(places)


def test_the_rest_is_one_flag_away():
    with StandIn(reader) as server:
        short = invoke("run", *setup(), *server.flags(), "--yes")
    assert "Twin's token gap" not in short
    assert "Twin's token gap" in invoke("card", DB, "--full")


def test_the_top_lines_say_what_a_grade_and_an_equal_cost_mean():
    ratio = {"ratio": 1, "ci95": (0.9999, 1.0001), "verdict": "inconclusive"}
    text = unwrapped(
        render(measured(cost={"unit": "tokens", "vs_placebo": ratio, "vs_baseline": None}))
    )
    assert "checked by a program (grade A)" in text
    assert "[1.000, 1.000], no difference shown" in text


def test_a_total_loss_is_not_said_to_be_only_possible():
    text = unwrapped(render(measured(edit=edit(-100, (-100, -90), "worse"))))
    assert "changed by −100.0 points, and the interval shows that the loss is real." in text
    assert "5 points or more" not in text


def test_the_history_has_no_point_for_a_run_with_no_score():
    cards = [measured(), measured(arms={"treatment": arm(None)}, n_tasks=0), measured()]
    versions = [Version(f"e{n}", "2026-01-01T00:00", None, card) for n, card in enumerate(cards)]
    page = draw_run(SeenRun(cards[-1], [], {}, {}, versions))
    assert re.findall(r"<td>(e\d)</td>", page) == ["e0", "e2"]


def test_each_failed_check_gives_one_readable_reason():
    def script(call):
        if "Questions:" not in call.prompt:
            return "It has an off-by-one."
        asked = questions(call)
        whys = ["It is polite." if "polite" in text else "No line is named." for text in asked]
        given = {n: "yes" if "polite" in text else "no" for n, text in enumerate(asked, 1)}
        reason = " ".join(f"{n}. {why}" for n, why in enumerate(whys, 1))
        return json.dumps({"reason": reason, **given})

    checks = [
        {"kind": "exact", "seeded": ["off-by-one", "leak", "race"]},
        {"kind": "rubric", "checklist": ["Is polite.", "Names the line."]},
        {"kind": "exact", "contains": "has", "weight": 0.1},
    ]
    setup(1, grader=checks)
    with StandIn(script) as server:
        run(server, judge="openai:judge", repeats=1)
    assert [line.strip() for line in invoke("card", DB).splitlines() if "  - " in line] == [
        "- misses 2 of 3 seeded issues: /leak/, /race/",
        "- Names the line: no (No line is named.)",
    ]


def test_a_failed_pattern_is_shown_under_the_name_of_its_check():
    setup(1, grader={"kind": "exact", "name": "reads the history", "regex": "git (blame|log)"})
    with StandIn(reader) as server:
        run(server, repeats=1)
    (reason,) = [line.strip() for line in invoke("card", DB).splitlines() if "  - " in line]
    assert reason.startswith("- reads the history: ") and "git (blame|log)" in reason


@pytest.mark.system
def test_a_traceback_is_cut_to_its_exception():
    need_sandbox()
    test = """python3 -c 'import json; assert json.loads("0"), "the note changed"'"""
    setup(1, grader={"kind": "tests", "command": test})
    with StandIn(reader) as server:
        run(server, **ONE_CALL)
    assert "- AssertionError: the note changed [exit code 1]" in invoke("card", DB)


def test_only_a_ci_log_alters_an_answer():
    setup(1)
    with StandIn(lambda _: "::selection {}\n##[group]") as server:
        run(server, repeats=1)
    ((trial,), *_) = query("SELECT id FROM attempts")
    assert "::selection {}\n  ##[group]" in invoke("runs", "show", trial, env={"CI": ""})
    assert not re.search(r"::|##\[", invoke("runs", "show", trial, env={"CI": "true"}))
