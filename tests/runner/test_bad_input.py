import socket
from pathlib import Path

import pytest

from tests.support.cli import refusal
from tests.support.files import write
from tests.support.runs import reader, run, setup
from tests.support.stand_in import KEY, Error, StandIn
from upliftbench import InputError


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (Error(401, f"Incorrect API key provided: {KEY}"), "refused the key"),
        (Error(404, "The model does not exist", "model_not_found"), 'no model "stand-in"'),
        (Error(400, "maximum context length is 8 tokens", "context_length_exceeded"), "too long"),
        (Error(400, "Unsupported value: 'temperature'"), "leave --temperature out"),
    ],
)
def test_a_hopeless_run_costs_one_call(error, words, monkeypatch):
    setup()
    monkeypatch.setenv("UPLIFT_API_KEY", KEY)
    with StandIn(lambda call: error) as server, pytest.raises(InputError) as raised:
        run(server)
    assert words in str(raised.value) and KEY not in str(raised.value)
    assert len(server.calls) == 1


def test_a_refusal_that_no_task_escapes_stops_the_run():
    setup(40)
    with (
        StandIn(lambda call: Error(400, "Unsupported value: 'top_k'")) as server,
        pytest.raises(InputError, match=r"top_k.*check the model's settings"),
    ):
        run(server)
    assert len({call.prompt for call in server.calls}) == len(server.calls) == 5


def test_a_skill_that_is_refused_on_every_task_stops_the_run():
    setup(30)
    too_long = Error(400, "Too long", "context_length_exceeded")
    with (
        StandIn(lambda call: too_long if "<skill" in call.system else "No.") as server,
        pytest.raises(InputError, match="shorten the skill"),
    ):
        run(server)
    assert len(server.calls) < 40


def test_a_task_set_is_checked_before_any_call():
    task = "  - id: same\n    prompt: Hello?\n    grader: {kind: exact, contains: x}\n"
    write(Path(), {"twice.yaml": f"name: t\ntasks:\n{task}{task}"})
    write(Path(), {"bare.yaml": "name: t\ntasks:\n  - id: a\n    prompt: Hello?\n"})
    with StandIn(reader) as server:
        flags = [*setup()[:2], *server.flags(), "--taskset"]
        assert 'twice.yaml:6: task id "same" is already used' in refusal(
            "run", *flags, "twice.yaml"
        )
        assert 'bare.yaml:3: task "a" has no grader' in refusal("run", *flags, "bare.yaml")
    assert not server.calls


@pytest.mark.slow
def test_a_server_that_is_not_there_is_named():
    setup()
    with StandIn(reader) as server, socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"unreachable.*check --base-url"):
            run(server, base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": None}, "no model given"),
        ({"skill": "nowhere"}, "nowhere: does not exist"),
        ({"taskset": "nothing"}, "no such task set"),
        ({"repeats": 0}, "--repeats"),
        ({"repeats": 10**6}, "over the limit"),
        ({"shard": (3, 2)}, "--shard"),
        ({"max_cost": 1}, "needs a price"),
        ({"max_cost": float("nan")}, "--max-cost"),
        ({"reapeats": 1}, "no such option"),
        ({"variant": {"placebo": "releases"}}, "is an arm already"),
        ({"base_url": "http://me:secret@127.0.0.1/v1"}, "cannot hold a key"),
        ({"stop_early": True, "shard": (1, 2)}, "--shard"),
        ({"shard": (7, 7), "repeats": 1}, "shard would be empty"),
        ({"variant": {"HEAD": "releases"}, "against": "HEAD"}, "rename the variant"),
        ({"plan": "0a1b"}, "exactly what was frozen"),
    ],
)
def test_bad_options_are_refused_before_any_call(options, words):
    setup()
    with StandIn(reader) as server, pytest.raises(InputError, match=words):
        run(server, **options)
    assert not server.calls
