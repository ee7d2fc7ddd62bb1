"""The same --model at another loopback port may be another model."""

import json
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.judges import verdicts
from tests.support.runs import DB, query, reader, run, setup, write_tasks
from tests.support.stand_in import KEY, Error, Say, StandIn, chat_completion
from upliftbench import InputError, load_card

pytestmark = pytest.mark.slow

RUBRIC = {"kind": "rubric", "checklist": ["Names the word."]}


def named(name, script=reader):
    return StandIn(lambda call: Say(script(call), model=name))


@pytest.fixture
def first():
    setup(2)
    with named("big") as server:
        yield server


@pytest.fixture
def second():
    with named("small", lambda call: "No idea.") as server:
        yield server


def test_another_model_gets_its_own_result_and_each_resumes_with_no_call(first, second):
    big = run(first, price=(1, 1))
    small = run(second, price=(9, 9))
    assert (small.model, small.uplift_pp, small.reused, len(second.calls)) == ("small", 0, 0, 19)
    assert small.experiment != big.experiment
    assert "openai:stand-in (small)" in cli("runs", "list").out
    assert load_card(DB, experiment=big.experiment).tier1 == big
    assert (run(second, price=(9, 9)), run(first, price=(1, 1))) == (small, big)
    assert (len(first.calls), len(second.calls)) == (18, 19)


def test_the_same_model_at_a_new_port_costs_one_call_once(first, second):
    for result, name in ((run(first), "big"), (run(second), "small")):
        with named(name) as moved:
            assert (run(moved), run(moved), len(moved.calls)) == (result, result, 1)


def test_a_half_finished_run_is_not_finished_by_another_model(first, second):
    half = run(first, repeats=1)
    small = run(second)
    assert (small.arms["treatment"].mean_pct, "model-changed" in small.flags) == (0, False)
    whole = run(first)
    assert (whole.experiment, whole.uplift_pp, len(first.calls)) == (half.experiment, 100, 18)


def test_each_server_reuses_only_its_own_trials(first, second):
    run(first)
    # Every trial of this run is stored, so no answer of its own would show the model.
    assert run(second, arms=["placebo", "treatment"]).model == "small"
    run(second)
    write_tasks(3)
    for server, uplift in ((second, 0), (first, 100)):
        paid = len(server.calls)
        result = run(server)
        assert (result.uplift_pp, result.reused, len(server.calls) - paid) == (uplift, 18, 9)


def test_a_dry_run_makes_no_call_and_its_plan_runs_on_the_new_server(first, second):
    run(first)
    flags = ["run", "--skill=releases", "--taskset=tasks.yaml", *second.flags(), "--format=json"]
    dry = cli(*flags, "--dry-run")
    assert (second.calls, "one call will show" in dry.err) == ([], True)
    done = cli("run", "--plan", json.loads(dry.out)["plan"], "--format=json")
    assert json.loads(done.out)["tier1"]["model"] == "small"
    assert "18 trials to do" in done.err


def test_a_redo_goes_to_the_runs_own_server_or_is_refused(first, second):
    flags = ["run", "--skill=releases", "--taskset=tasks.yaml", *second.flags()]
    redo = ["runs", "redo", "t0", "--experiment", run(first).experiment]
    cli(*flags)
    cli(*redo)
    assert (len(first.calls), len(second.calls)) == (27, 19)
    with named("third") as third:
        cli(*flags[:3], *third.flags(), "--dry-run")
        assert "another model answers" in cli(*redo, code=2).err
    assert len(third.calls) == 1


def test_a_server_that_does_not_answer_gives_no_card(first):
    run(first)
    with StandIn(lambda call: Error(500)) as broken, pytest.raises(InputError, match="which model"):
        run(broken, retries=0)


def test_a_wrong_address_that_gave_no_trial_changes_nothing(first):
    with StandIn(lambda call: Error(404)) as wrong, pytest.raises(InputError):
        run(wrong)
    assert run(first).experiment == run(first, db="other.db").experiment
    assert len(first.calls) == 2 * 18


def test_servers_that_name_no_model_are_taken_for_different_ones():
    def nameless(answer):
        return StandIn(lambda call: chat_completion(call, Say(answer(call))) | {"model": None})

    setup(2)
    with nameless(reader) as one, nameless(lambda call: "No idea.") as other:
        assert [run(server).uplift_pp for server in (one, other, one, other)] == [100, 0, 100, 0]
    assert (len(one.calls), len(other.calls)) == (18, 19)


def llama_cpp(file):
    """Its pages. Its replies only repeat the name that they were asked for."""
    return {
        "/v1/models": {"data": [{"id": f"/models/{file}", "owned_by": "llamacpp"}]},
        "/props": {"default_generation_settings": {"n_ctx": 8192}},
        "/tokenize": lambda body: {"tokens": body["content"].split()},
    }


LOADED = (
    ("big.gguf", reader, 100),
    ("small.gguf", lambda call: "No idea.", 0),
    ("big.gguf", reader, 100),
)


def test_llama_cpp_is_known_by_its_listing():
    setup(2)
    for (file, script, uplift), calls in zip(LOADED, (18, 19, 1), strict=True):
        with StandIn(script, pages=llama_cpp(file)) as server:
            assert (run(server).uplift_pp, len(server.calls)) == (uplift, calls)


@pytest.mark.parametrize("stored_by_an_earlier_release", [False, True])
def test_other_weights_at_the_same_address_get_their_own_result(stored_by_an_earlier_release):
    setup(2)
    with StandIn(reader) as server:
        for (file, script, uplift), calls in zip(LOADED, (18, 37, 37), strict=True):
            server.script, server.pages = script, llama_cpp(file)
            assert (run(server).uplift_pp, len(server.calls)) == (uplift, calls)
            if stored_by_an_earlier_release and calls == 18:
                without_its_servers()


def without_its_servers():
    """Turn the database into one from before servers were recorded."""
    query("DROP TABLE servers")
    query("DROP TABLE bets")
    query("PRAGMA user_version = 4")


def test_an_earlier_releases_judge_is_known_at_its_address_alone(first):
    def grade_at(server):
        run(first, repeats=1, judge=["openai:judge"], judge_base_url=server.url())
        return len(server.calls)

    write_tasks(2, grader=RUBRIC)
    judging = verdicts(lambda *_: "yes")
    with named("kind", judging) as kind, named("other", judging) as other:
        grade_at(kind)
        without_its_servers()
        assert (grade_at(kind), grade_at(other), len(first.calls)) == (12, 13, 6)


def test_another_judge_grades_the_stored_answers_again(first):
    def judge(name, verdict):
        return named(name, verdicts(lambda *_: verdict))

    def mean(server):
        result = run(first, repeats=1, judge=["openai:judge"], judge_base_url=server.url())
        assert "redone" not in result.flags
        return result.arms["treatment"].mean_pct

    write_tasks(2, grader=RUBRIC)
    with judge("kind", "yes") as kind, judge("harsh", "no") as harsh, judge("kind", "no") as moved:
        assert [mean(one) for one in (kind, harsh, kind, harsh, moved)] == [100, 0, 100, 0, 100]
        assert [len(one.calls) for one in (first, kind, harsh, moved)] == [6, 12, 13, 1]
        with judge("third", "no") as third:
            cli("runs", "regrade", "--judge=openai:judge", "--judge-base-url", third.url())
    assert (load_card(DB).tier1.arms["treatment"].mean_pct, len(third.calls)) == (0, 13)


def test_a_model_that_judges_itself_is_asked_once():
    def script(verdict):
        judging = verdicts(lambda *_: verdict)
        return lambda call: judging(call) if "Questions:" in call.prompt else reader(call)

    setup(2, grader=RUBRIC)
    for name, verdict, mean, calls in (("a", "yes", 100, 18), ("b", "no", 0, 19), ("b", "", 0, 1)):
        with named(name, script(verdict)) as server:
            result = run(server, repeats=1)
        assert (result.arms["treatment"].mean_pct, len(server.calls)) == (mean, calls)


def test_another_counterpart_makes_another_experiment(first):
    def experiment(server):
        options = {"counterpart": "openai:person", "judge_base_url": server.url()}
        return run(first, repeats=1, **options).experiment

    write_tasks(2, counterpart={"facts": ["It is due on Monday."], "turns": 1})
    with named("ann") as ann, named("bob") as bob, named("ann") as moved:
        ids = [experiment(server) for server in (ann, bob, moved)]
    assert ids[0] == ids[2] != ids[1]
    assert [len(server.calls) for server in (ann, bob, moved)] == [6, 7, 1]


def test_pool_joins_two_ports_only_if_one_model_answered_at_both(first, second):
    run(first, db="a.db")
    run(second, db="b.db")
    with named("big") as moved:
        run(moved, db="c.db")
        cli("pool", "a.db", "c.db", "--out", "all.db")
        assert (run(moved, db="all.db").repeats, len(moved.calls)) == (6, 18)
    for sources in (["a.db", "b.db"], ["b.db", "--out", "all.db"]):
        assert "big on" in cli("pool", *sources, code=2).err
    assert run(second, db="all.db").model == "small"


@pytest.mark.parametrize(
    "address", [f"user:{KEY}@HOST/v1", f"HOST/v1?key={KEY}", f"HOST/v1#{KEY}", f"HOST/{KEY}/v1"]
)
def test_no_key_in_an_address_is_stored(first, address, monkeypatch):
    monkeypatch.setenv("UPLIFT_API_KEY", KEY)
    run(first, repeats=1)
    url = f"http://{address}".replace("HOST", f"127.0.0.1:{first.server_port}")
    with pytest.raises(InputError, match="cannot hold a key"):
        run(first, base_url=url)
    assert query("SELECT address FROM servers") == [(first.url(),)]
    assert not any(KEY.encode() in file.read_bytes() for file in Path(DB).parent.iterdir())
