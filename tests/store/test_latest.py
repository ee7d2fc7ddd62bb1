from pathlib import Path

from tests.support.cli import invoke
from tests.support.files import write
from tests.support.runs import DB, reader, run, setup
from tests.support.stand_in import StandIn
from upliftbench import load_card, probe


def test_a_probe_or_a_calibration_does_not_take_the_place_of_a_run():
    setup(1)
    write(Path(), {"queries.json": '{"positive": ["Name it"], "negative": ["Feed it"]}'})
    with StandIn(reader) as server:
        calibrate = ["taskset", "calibrate", "tasks.yaml", *server.flags()]
        invoke(*calibrate)
        assert list(load_card(DB).tier1.arms) == ["baseline"]
        measured = run(server, repeats=1)
        invoke(*calibrate)
        given = {"only": "trigger-precision", "triggers": "queries.json"}
        probed = probe("releases", **given, **server.options("anthropic")).probes[given["only"]]
    assert load_card(DB).tier1 == measured
    assert load_card(DB, experiment=probed.experiment).tier1.command == probed.command
