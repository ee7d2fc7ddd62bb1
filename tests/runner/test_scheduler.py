"""What Dask's scheduler does to a crew, with no worker."""

from queue import SimpleQueue

import pytest
from distributed import LocalCluster

from upliftbench.models.caller import CallRules
from upliftbench.models.faults import Halt
from upliftbench.runner.executors.dask import dask_executor


@pytest.fixture
def scheduler():
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster


def test_a_waiting_crew_leaves_no_errors_in_the_schedulers_log(scheduler, monkeypatch):
    logged, timeouts, handlers = [], SimpleQueue(), scheduler.scheduler.handlers
    get = handlers["queue_get"]

    async def watched_get(name, timeout=None, batch=False):
        timeouts.put(timeout)
        return await get(name=name, timeout=timeout, batch=batch)

    monkeypatch.setitem(handlers, "queue_get", watched_get)
    monkeypatch.setattr("distributed.core.logger.exception", lambda *words: logged.append(words))
    with dask_executor(scheduler.scheduler_address, CallRules(None), 5, 1):
        # The scheduler logs a traceback for each wait that expires.
        assert timeouts.get(timeout=60) is None
    assert not logged


def test_a_lost_scheduler_halts_the_run_and_blames_no_arm(scheduler):
    with dask_executor(scheduler.scheduler_address, CallRules(None), 5, 1) as crew:
        waiting = crew.submit(repr)
        scheduler.close()
        with pytest.raises(Halt, match="scheduler went away"):
            waiting.result(timeout=60)
