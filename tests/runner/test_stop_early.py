import pytest

from tests.support.runs import RULE, reader, run, setup
from tests.support.stand_in import Error, StandIn
from upliftbench import IncompleteRunError


@pytest.mark.slow
def test_stopping_early_saves_trials_and_stays_stopped_until_the_flag_is_dropped():
    setup(15)
    with StandIn(reader) as server:
        result = run(server, stop_early=True, concurrency=1)
        calls = len(server.calls)
        assert run(server, stop_early=True) == result
        assert len(server.calls) == calls < 135 / 2
        whole = run(server)
    assert (result.verdict_these_tasks, result.ci95) == ("helps", None)
    assert "stopped-early" in result.flags and "partial" not in result.flags
    assert (len(server.calls), whole.repeats, whole.verdict) == (135, 3, "helps")
    assert not {"stopped-early", "partial"} & set(whole.flags)


def test_resuming_a_decided_run_pays_for_its_lost_trial_alone():
    setup(30)
    failed = []

    def fails_once(call):
        if call.number > 3 and RULE in call.system and not failed:
            failed.append(call)
            return Error(500)
        return reader(call)

    with StandIn(fails_once) as server:
        with pytest.raises(IncompleteRunError, match="1 trial was lost"):
            run(server, stop_early=True, retries=0, concurrency=1)
        calls, server.delay = len(server.calls), 0.05
        server.script = lambda call: Error(500) if call.number == calls + 1 else reader(call)
        result = run(server, stop_early=True)
    assert len(server.calls) == calls + 2
    assert (result.verdict_these_tasks, result.arms["treatment"].errors) == ("helps", 0)
