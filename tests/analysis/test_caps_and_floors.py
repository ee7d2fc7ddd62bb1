from dataclasses import replace

import pytest

from tests.analysis.runs import card, saved, trials
from tests.support.cli import cli, refusal, unwrapped
from upliftbench.analysis.audit import audit
from upliftbench.render import render
from upliftbench.render.badge import badge_of
from upliftbench.render.site.ranking import reasons_not_ranked
from upliftbench.spec.card import Card


def text_of(made):
    return unwrapped(render(made, "markdown"))


def test_a_run_at_the_floor_rules_out_nothing_and_is_not_ranked():
    zeros = [0] * 200
    made = card(trials(3, baseline=zeros, placebo=zeros, treatment=zeros))
    assert (made.tier1.verdict, "floor" in made.tier1.flags) == ("inconclusive", True)
    assert "measured nothing about the skill" in text_of(made)
    assert "rules out a gain" not in text_of(made)
    assert "floor" in reasons_not_ranked(made.tier1, made.protocol)


@pytest.mark.parametrize("passes", [0, 2])
@pytest.mark.parametrize("arms", [["placebo"], ["baseline"], ["baseline", "placebo"]])
def test_a_run_without_the_skill_says_so_and_passes_no_gate(arms, passes, tmp_path):
    results = trials(3, **dict.fromkeys(arms, [passes] * 8))
    made = card(results)
    assert "floor" not in made.tier1.flags
    assert "no-treatment" in reasons_not_ranked(made.tier1, made.protocol)
    path = saved(tmp_path / "card.json", results)
    text = unwrapped(cli("card", path).out)
    assert "This run has no treatment arm" in text and "treatment among --arms" in text
    assert "every arm" not in f"{text} {badge_of(made).text}".lower()
    assert "no treatment arm" in refusal("card", path, "--fail-on", "hurts")


def test_one_arm_off_the_floor_is_a_measurement():
    made = card(trials(3, baseline=[0] * 30, placebo=[0] * 30, treatment=[1] * 30))
    assert (made.tier1.verdict, "floor" in made.tier1.flags) == ("helps", False)


def test_the_lead_says_when_capped_trials_decide_the_verdict():
    results = trials(3, baseline=[3] * 30, placebo=[3] * 30, treatment=[1] * 30)
    assert "hit a cap" not in text_of(card(results))
    made = card([t if t.score else replace(t, status="capped") for t in results])
    assert (made.tier1.verdict, made.tier1.verdict_without_capped) == ("hurts", "inconclusive")
    assert "That rests on trials that hit a cap" in text_of(made)


def test_a_floor_card_of_format_1_passes_its_audit_after_it_is_saved_again():
    results = trials(3, baseline=[0] * 200, placebo=[0] * 200, treatment=[0] * 200)
    old = card(results).model_dump(mode="json")
    old["tier1"] |= {"flags": [], "verdict": "no-effect", "verdict_these_tasks": "no-effect"}
    del old["tier1"]["verdict_without_capped"]
    again = Card.model_validate_json(render(Card.model_validate(old), "json"))
    assert audit(again.tier1, results) == []
