from pathlib import Path

import pytest

from tests.support.files import DESCRIPTION, write, write_skill
from tests.support.needs import program
from tests.support.runs import BODY, RULE, reader, run, setup, write_tasks
from tests.support.stand_in import Error, Say, StandIn, tool
from upliftbench import InputError


def loader(call):
    if "releases:" in call.system and not call.tool_results:
        return tool("load_skill", name="releases")
    return reader(call)


def trials(server):
    """The calls but for those that test whether tools arrive."""
    return [call for call in server.calls if call.system]


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
@pytest.mark.slow
def test_auto_activation_is_counted_for_each_arm(provider):
    setup()
    with StandIn(lambda call: "no" if "release 0" in call.prompt else loader(call)) as server:
        result = run(server, provider, activation="auto")
    rates = {name: arm.activation_rate for name, arm in result.arms.items()}
    assert rates == {"baseline": 0, "placebo": 0.8333, "treatment": 0.8333}
    assert result.uplift_pp == 83.33
    assert len({str(call.body["tools"]) for call in trials(server)}) == 1
    assert DESCRIPTION not in str(trials(server)[0].body["tools"])
    if provider == "google":
        assert all("c2lnbmVk" in str(call.body) for call in server.calls if call.tool_results)


def test_told_adds_one_sentence_but_not_to_the_baseline():
    setup(1)
    with StandIn(reader) as server:
        result = run(server, activation="told", repeats=1)
    told = [
        call.system.endswith("Use the releases skill for this task.") for call in trials(server)
    ]
    assert (sorted(told), result.verdict) == ([False, True, True], "not-activated")


def test_resources_give_every_arm_read_file():
    write_tasks(1)
    write_skill(Path("releases"), "See [the rules](rules.md).", {"rules.md": BODY})

    def model(call):
        return (
            reader(call)
            if call.tool_results
            else tool("read_file", path="/skills/releases/rules.md")
        )

    with StandIn(model) as server:
        result = run(server, "anthropic", repeats=1)
    assert {tuple(call.tools) for call in server.calls} == {("read_file",)}
    assert [arm.mean_pct for arm in result.arms.values()] == [0, 0, 100]


def test_a_model_that_drops_tools_gets_the_body_or_a_message():
    write_tasks(1)
    write_skill(Path("releases"), BODY, {"more.md": "More rules follow."})
    with StandIn(lambda call: Say(reader(call), input_tokens=len(call.prompt))) as server:
        assert "body-only" in run(server).flags
        assert not any(call.tools for call in trials(server))
        with pytest.raises(InputError, match="cannot take tools"):
            run(server, activation="auto")


@pytest.mark.parametrize(("status", "only_with_tools"), [(503, True), (500, False)])
def test_an_outage_that_mentions_tools_does_not_take_them_from_the_model(status, only_with_tools):
    def script(call):
        is_down = call.tools or not only_with_tools
        return Error(status, "toolmaster-7b is loading") if is_down else reader(call)

    write_tasks(1)
    write_skill(Path("releases"), BODY, {"more.md": "More rules follow."})
    with StandIn(script) as server:
        with pytest.raises(InputError, match="is not answering"):
            run(server, retries=0)
        server.script = reader
        assert "body-only" not in run(server).flags


@pytest.mark.system
def test_files_and_commands_reach_a_fresh_workspace():
    program("bwrap")
    write(Path("start"), {"log.txt": "old\n", ".env": "SECRET=1"})
    grader = {"kind": "exact", "file": "log.txt", "equals": "old\nnew\nstubbed"}
    setup(2, fixture="start", grader=grader, stubs={"deploy": "echo stubbed"})
    steps = [
        tool("write_file", path="add.txt", content="new\n"),
        tool("bash", command="test ! -e .env && cat add.txt >> log.txt && deploy >> log.txt"),
        "Done.",
    ]
    with StandIn(lambda call: steps[len(call.tool_results)]) as server:
        result = run(server, "anthropic", repeats=1)
    assert [(arm.mean_pct, arm.turns) for arm in result.arms.values()] == [(100, 3)] * 3
    assert "Commands replaced by stubs: deploy." in result.caveats


def test_without_bubblewrap_commands_need_no_sandbox(monkeypatch):
    monkeypatch.setattr("upliftbench.workspace.bubblewrap.problem", lambda: "no bubblewrap")
    setup(1, tools=["bash"])

    def model(call):
        return call.last if call.tool_results else tool("bash", command="echo helio''trope")

    with StandIn(model) as server:
        with pytest.raises(InputError, match="--no-sandbox"):
            run(server, "anthropic")
        result = run(server, "anthropic", no_sandbox=True, repeats=1)
    assert (result.arms["baseline"].mean_pct, "no-sandbox" in result.flags) == (100, True)


@pytest.mark.parametrize(
    ("cap", "delay"), [({"max_turns": 3}, 0), ({"max_tokens": 500}, 0), ({"max_seconds": 0.2}, 0.1)]
)
def test_an_agent_that_never_ends_is_capped(cap, delay):
    setup(1, tools=["read_file"])
    with StandIn(lambda call: tool("read_file", path="."), delay) as server:
        arm = run(server, "anthropic", repeats=1, arms=["treatment"], **cap).arms["treatment"]
    assert (arm.capped, arm.mean_pct) == (1, 0)
    used = [call.tokens + 10 for call in server.calls]
    if "max_tokens" in cap:
        assert sum(used[:-1]) <= 500 < sum(used)
    else:
        assert len(used) == 3 if "max_turns" in cap else len(used) <= 2


def test_a_wrong_tool_call_comes_back_as_text():
    setup(1, tools=["read_file"])
    wrong = Say(calls=(("bash", {"command": "id"}), ("read_file", {"file": "x"})))
    with StandIn(lambda call: RULE if call.tool_results else wrong) as server:
        run(server, "anthropic", repeats=1, arms=["baseline"])
    assert [text[:6] for text in server.calls[-1].tool_results] == ["Error:", "Error:"]


def test_arguments_nested_too_deeply_to_parse_come_back_as_text():
    setup(1, tools=["read_file"])
    wrong = Say(calls=(("read_file", "[" * 100_000),))
    with StandIn(lambda call: RULE if call.tool_results else wrong) as server:
        run(server, repeats=1, arms=["baseline"])
    assert "takes a JSON object" in server.calls[-1].last
