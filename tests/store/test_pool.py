import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke, refusal
from tests.support.files import write_skill
from tests.support.runs import counted, figures, reader, run, setup, write_tasks
from tests.support.stand_in import StandIn
from upliftbench import InputError, load_card

pytestmark = pytest.mark.slow


def pooled(*args, code=0):
    return json.loads(cli("pool", *args, "--format", "json", code=code).out)["tier1"]


def test_three_shards_give_the_single_runs_trials():
    setup(7)
    with StandIn(reader) as server:
        single = run(server, db="single.db", price=(1, 1))
        for index in (1, 2, 3):
            run(server, shard=(index, 3), db=f"{index}.db", price=(1, 1))
    assert len(server.calls) == 2 * 63
    assert "partial" in pooled("--db", "1.db,2.db", code=3)["flags"]
    pooled("--db", "1.db,2.db,3.db", "--out", "all.db")
    assert counted("all.db") == counted("single.db")
    whole = load_card("all.db").tier1
    assert (figures(whole), whole.cost_usd) == (figures(single), single.cost_usd)


def test_independent_runs_add_repeats_and_a_copy_counts_once():
    setup(4)
    with StandIn(reader) as server:
        run(server, db="a.db", repeats=2)
        shutil.copy("a.db", "copy.db")
        run(server, db="copy.db", repeats=3)
        run(server, db="b.db", repeats=1)
    for _ in range(2):
        result = pooled("--db", "b.db,a.db,copy.db,a.db", "--out", "all.db")
        assert (result["repeats"], result["arms"]["placebo"]["trials"]) == (4, 16)


def test_what_differs_is_named():
    setup(1)
    with StandIn(reader) as server:
        run(server, db="a.db")
        run(server, db="warm.db", temperature=1)
        write_tasks(1, grader={"kind": "exact", "contains": "other"})
        run(server, db="grader.db")
        write_tasks(1)
        write_skill(Path("releases"), "Another text altogether.")
        run(server, db="edited.db")
    for other, named in (
        ("warm", "temperature"),
        ("grader", "graders"),
        ("edited", "skill's files"),
    ):
        assert named in refusal("pool", "--db", f"a.db,{other}.db")


@pytest.mark.parametrize(
    ("statement", "words"),
    [("PRAGMA user_version = 99", "newer UpliftBench"), ("PRAGMA application_id = 7", "another")],
)
def test_a_database_that_is_not_ours_is_left_alone(statement, words):
    setup(1)
    with StandIn(reader) as server:
        run(server, db="a.db")
        with closing(sqlite3.connect("a.db")) as connection:
            connection.execute(statement)
        before = Path("a.db").read_bytes()
        with pytest.raises(InputError, match=words):
            run(server, db="a.db")
    assert Path("a.db").read_bytes() == before


def test_a_shard_that_never_began_leaves_a_partial_card():
    flags = setup(2)
    with StandIn(reader) as server:
        run(server, shard=(1, 2), db="1.db")
        invoke("run", *flags, *server.flags(), "--shard", "2/2", "--db", "2.db", "--dry-run")
    card = json.loads(cli("pool", "--db", "2.db,1.db", "--format=json", code=3).out)
    assert card["tier1"]["arms"]["treatment"]["trials"] == 3


def test_a_run_on_the_body_alone_is_not_pooled_with_one_that_had_tools():
    setup(1)
    with StandIn(reader) as server:
        for name, answer in (("a.db", "yes"), ("b.db", "no")):
            fact = (run(server, db=name, repeats=1).experiment, "takes-tools", answer)
            with closing(sqlite3.connect(name)) as connection, connection:
                connection.execute("INSERT INTO facts VALUES (?, ?, ?)", fact)
    assert "took tools in the first" in cli("pool", "--db", "a.db,b.db", code=2).err
