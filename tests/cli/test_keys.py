"""Where a key goes, and where it must not."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.cli import cli, refusal
from tests.support.runs import reader, run, setup, transcripts
from tests.support.stand_in import KEY, Error, StandIn
from upliftbench import IncompleteRunError
from upliftbench.models.names import find_key, parse_model, parse_second_model


def in_a_terminal(words, typed):
    env = {"XDG_STATE_HOME": str(Path("state").absolute()), "OPENAI_API_KEY": KEY, "CI": ""}
    return cli(*words, env=env, typed=typed, code=None)


def test_a_dry_run_sends_no_key_to_a_host_that_only_the_file_names():
    with StandIn(reader) as server:
        Path("upliftbench.yaml").write_text(f"base-url: {server.url()}\nmodel: m\n")
        cli("run", *setup(1), "--dry-run", env={"OPENAI_API_KEY": KEY})
        assert server.asked and KEY not in str(server.asked)
        cli("run", *setup(1), "--dry-run", *server.flags(), env={"OPENAI_API_KEY": KEY})
        assert KEY in str(server.asked)


@pytest.mark.parametrize("setting", ["base-url", "no-sandbox"])
def test_a_risk_that_only_the_file_names_is_confirmed_once(setting):
    with StandIn(reader) as server:
        line = f"base-url: {server.url()}" if setting == "base-url" else "no-sandbox: true"
        Path("upliftbench.yaml").write_text(f"{line}\nmodel: m\nyes: true\n")
        words = ["run", *setup(1), *(server.flags() if setting == "no-sandbox" else ())]
        refused = in_a_terminal(words, "n\n")
        assert (refused.code, server.calls, server.asked) == (2, [], [])
        allowed, again = in_a_terminal(words, "y\n"), in_a_terminal(words, "n\n")
    assert ("Allow?" in allowed.err, "Allow?" in again.err) == (True, False)
    assert allowed.code == again.code == 0


@pytest.mark.parametrize("line", ["base-url: https://models.invalid/v1", "no-sandbox: true"])
def test_such_a_risk_is_refused_where_nobody_can_be_asked_but_in_ci(line):
    # With no skill, a run that gets past the question ends before it connects.
    Path("upliftbench.yaml").write_text(f"{line}\nmodel: m\n")
    flag = f"--{line.partition(':')[0]}"
    assert f"give {flag} on the command line" in refusal("run", env={"CI": ""})
    assert "no skill given" in refusal("run", env={"CI": "true"})


@pytest.mark.parametrize("slash", ["\\/", "\\u002f", "\\u002F", "\\\\/", quote("/", safe="")])
def test_an_echoed_key_is_blanked_however_it_is_escaped(slash, monkeypatch):
    monkeypatch.setenv("UPLIFT_API_KEY", "dummy/0123456789abcdef")
    echo = f"dummy{slash}0123456789abcdef"

    def script(call):
        choice = {"message": {"content": "ECHO"}, "finish_reason": "stop"}
        body = {"choices": [choice]} if call.number == 1 else {"error": {"message": "ECHO"}}
        data = json.dumps(body).replace("ECHO", echo).encode()
        return data if call.number == 1 else Error(500, body=data)

    setup(1)
    with StandIn(script) as server, pytest.raises(IncompleteRunError) as raised:
        run(server, repeats=1, retries=0)
    stored = f"{transcripts()} {raised.value}"
    assert "0123456789abcdef" not in stored and stored.count("[key]") >= 3


@pytest.mark.parametrize(
    ("address", "chosen", "gets_it"),
    [
        (None, None, True),
        ("https://eu.api.openai.com/v1", None, True),
        ("http://localhost:4000/v1", None, True),
        ("https://proxy.invalid/v1", "https://proxy.invalid/v1", True),
        ("https://router.invalid/v1", "https://proxy.invalid/v1", False),
        ("https://api.openai.com.invalid/v1", None, False),
    ],
)
def test_a_providers_key_goes_to_no_other_company(monkeypatch, address, chosen, gets_it):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", chosen or "")
    model = parse_model("openai:m", address)
    judge = parse_second_model("openai:m", parse_model("anthropic:m"), address)
    assert find_key(model) == find_key(judge) == (KEY if gets_it else None)
    monkeypatch.setenv("UPLIFT_API_KEY", "the-models")
    monkeypatch.setenv("UPLIFT_JUDGE_API_KEY", "the-judges")
    assert (find_key(model), find_key(judge)) == ("the-models", "the-judges" if address else KEY)
