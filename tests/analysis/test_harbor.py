"""Harbor's job folders, and a trial CSV with several models."""

import json
from pathlib import Path

import pytest

from tests.support.cli import invoke, refusal
from tests.support.files import write
from upliftbench import load_card


def trial(job, task, reward=1.0, error=None, skills=(), model="m-1", cost=0.2):
    usage = {"n_input_tokens": 900, "n_output_tokens": 100}
    result = {
        "task_name": task,
        "trial_name": f"{task}__{len(list(Path().rglob('result.json')))}",
        "config": {"agent": {"skills": list(skills)}},
        "agent_info": {"name": "codex", "version": "1", "model_info": {"name": model}},
        "agent_result": usage | {"cost_usd": 9, "model_usage": {model: usage | {"cost_usd": cost}}},
        "verifier_result": {"rewards": reward if isinstance(reward, dict) else {"reward": reward}},
        "exception_info": error and {"exception_type": error},
        "started_at": "2026-09-29T22:25:21Z",
    }
    folder = Path("jobs", job)
    write(folder, {"result.json": '{"n_total_trials": 4}'})
    write(folder / result["trial_name"], {"result.json": json.dumps(result), "agent/log": ""})


def cards(*flags):
    return json.loads(invoke("card", "jobs", "--format", "json", *flags))["cards"]


def test_jobs_named_for_their_arms_make_a_card_with_costs():
    for task in ("skill-check", "b"):
        trial("no-skills", task, 0.0)
        trial(f"b00__placebo-1__{task}", task, 0.0)
        trial("With_Skill", task, cost=0.1)
    trial("2026-01-01__10-00-00", "b")
    run = load_card("jobs").tier1
    assert (run.uplift_pp, run.raw_gain_pp, run.model, run.harness) == (100, 100, "m-1", "codex")
    assert (run.cost.unit, run.cost.vs_placebo.ratio) == ("usd", 0.5)
    assert any("not our twin" in caveat for caveat in run.caveats)
    assert any("2026-01-01__10-00-00" in caveat for caveat in run.caveats)


@pytest.mark.parametrize("source", ["jobs", "jobs/one", "jobs/one/result.json"])
def test_in_one_job_the_skills_of_each_agent_give_its_arm(source):
    for _ in range(2):
        trial("one", "a", 0.0)
        trial("one", "a", skills=["/skills/notes"])
    run = load_card(source).tier1
    assert (run.verdict, run.raw_gain_pp, run.repeats) == ("no-placebo", 100, 2)


def test_a_job_that_shows_no_arm_is_not_given_one():
    trial("one", "a")
    run = load_card("jobs/one").tier1
    assert list(run.arms) == ["unknown"]
    assert any("compares with nothing" in caveat for caveat in run.caveats)


def test_a_timeout_scores_0_and_a_fault_is_lost():
    for error in ("AgentTimeoutError", "AgentSafetyRefusalError", "ApiRateLimitError", "New", None):
        trial("treatment", "a", error=error)
        trial("baseline", "a")
    arm = load_card("jobs").tier1.arms["treatment"]
    assert (arm.capped, arm.refused, arm.errors, arm.mean_pct) == (1, 1, 2, 33.33)


def test_models_and_skills_are_never_averaged():
    for model in ("m-1", "m-2"):
        trial("baseline", "a", 0.0, model=model)
        trial("skill-good", "a", model=model)
    trial("skill-bad", "a", 0.0)
    found = {
        (x["package"]["name"], x["tier1"]["model"]): x["tier1"]["raw_gain_pp"] for x in cards()
    }
    assert found == {("skill-bad", "m-1"): 0, ("skill-good", "m-1"): 100, ("jobs", "m-2"): 100}
    trial("placebo-1", "a")
    trial("placebo-2", "a")
    assert "several placebos" in refusal("card", "jobs")


def test_a_reward_that_is_no_score_asks_for_another():
    for job in ("baseline", "treatment"):
        trial(job, "a", {"speed": 12, "right": int(job == "treatment")})
    assert "name the score with --outcome" in refusal("card", "jobs")
    assert "not from 0 to 1" in refusal("card", "jobs", "--outcome", "speed")
    run = json.loads(invoke("card", "jobs", "--outcome", "right", "--format", "json"))["tier1"]
    assert (run["raw_gain_pp"], run["arms"]["treatment"]["outcomes"]) == (100, {"speed": 12})


ROWS = [
    f"a,{arm},1,{int(arm == 'treatment' and model == 'big')},{model},{harness}"
    for model, harness in (("big", "codex"), ("small", "codex"), ("small", "other"))
    for arm in ("placebo", "treatment")
]


def several(rows):
    return write(Path(), {"t.csv": "\n".join(["task,arm,repeat,score,model,harness", *rows])})


def test_a_trial_csv_gives_a_card_for_each_model_and_harness():
    several([ROWS[0], ROWS[1].replace("big", "BIG"), *ROWS[2:]])
    runs = [x["tier1"] for x in json.loads(invoke("card", "t.csv", "--format", "json"))["cards"]]
    assert [(x["model"], x["harness"], x["uplift_pp"]) for x in runs] == [
        ("big", "codex", 100),
        ("small", "codex", 0),
        ("small", "other", 0),
    ]
    assert "big · codex" in invoke("card", "t.csv", "--model", "big")


@pytest.mark.parametrize(
    ("row", "cause"), [("b,placebo,1,1,,codex", ":8: model is empty"), (ROWS[0], ":8: duplicate")]
)
def test_a_row_that_fits_no_model_is_named(row, cause):
    several([*ROWS, row])
    assert cause in refusal("card", "t.csv")


def test_only_whole_words_name_an_arm():
    trial("baseline", "a", 0.0)
    for job in ("skill-baseline-ui", "skill-notes", "gpt-5-nano-skill"):
        trial(job, "a")
    assert [card["tier1"]["raw_gain_pp"] for card in cards()] == [100, 100]
    trial("placebo-or-baseline", "a")
    assert "names both" in refusal("card", "jobs")


def test_only_a_skills_own_name_makes_it_a_placebo():
    trial("one", "a", skills=["/home/me/skill-placebo/ponytail"])
    trial("one", "a", 0.0, skills=["/home/me/skill-placebo/placebo-4"])
    assert load_card("jobs").tier1.uplift_pp == 100
