"""Whatever a run saves can be read again, and the commands that it advises can be run."""

import json
import shlex
import shutil
from contextlib import chdir
from itertools import combinations
from pathlib import Path

import pytest

from tests.support.cli import cli, refusal
from tests.support.files import write_skill
from tests.support.needs import ROOT
from tests.support.runs import BODY, DB, figures, reader, run, setup
from tests.support.stand_in import Error, StandIn
from upliftbench import load_card
from upliftbench.spec.protocol import ARMS
from upliftbench.store.database import Database
from upliftbench.store.plans import latest_plan

SOME_ARMS = [",".join(arms) for count in (1, 2) for arms in combinations(ARMS, count)]


@pytest.fixture
def server():
    with StandIn(reader) as running:
        yield running


@pytest.mark.parametrize("variant", [[], ["--variant", "old=other"]])
@pytest.mark.parametrize("arms", SOME_ARMS)
def test_a_saved_card_is_read_whatever_its_arms(server, arms, variant):
    write_skill(Path("other"), f"{BODY} And more.")
    cli("run", *setup(), *server.flags(), "--repeats=2", "--arms", arms, *variant, "--save")
    (card,) = Path("results").glob("*.json")
    ran = figures(load_card(DB).tier1)
    for source in (card, card.with_suffix(".csv")):
        assert figures(load_card(source).tier1) == ran
        cli("card", source, "--save", "again")
    cli("site")
    cli("site", "--results", "again", "--out", "other-site")
    if "treatment" in arms:
        assert json.loads(cli("compare", card, DB, "--format=json").out)["difference_pp"] == 0


def test_a_run_with_fewer_arms_is_saved_beside_the_full_card(server):
    flags = ["run", *setup(2), *server.flags(), "--repeats=1", "--save"]
    cli(*flags)
    full = {path: path.read_bytes() for path in Path("results").iterdir()}
    for _ in range(2):
        cli(*flags, "--arms=baseline,treatment")
    assert {path: path.read_bytes() for path in full} == full
    assert len(list(Path("results").glob("*--no-placebo.json"))) == 1
    cli("site")


def test_an_unfinished_run_stands_beside_the_finished_card_until_it_ends(server):
    flags = ["run", *setup(4), *server.flags(), "--repeats=2", "--max-output-tokens=10", "--save"]
    cli(*flags)
    finished = {path: path.read_bytes() for path in Path("results").iterdir()}
    again = [*flags, "--db=again.db", "--price=0,100", "--effort=none"]
    cli(*again, "--max-cost=0.015", "--concurrency=1", code=3)
    assert {path: path.read_bytes() for path in finished} == finished
    assert len(list(Path("results").glob("*--unfinished.json"))) == 1
    cli("site")
    cli(*again, "--max-cost=9")
    assert set(Path("results").iterdir()) == set(finished)


def test_a_run_that_lost_trials_does_not_replace_the_finished_card(server):
    flags = ["run", *setup(4), *server.flags(), "--repeats=2", "--save"]
    cli(*flags)
    finished = {path: path.read_bytes() for path in Path("results").iterdir()}
    lost = len(server.calls) + 9
    server.script = lambda call: Error(500) if call.number == lost else reader(call)
    cli(*flags, "--db=again.db", "--retries=0", code=3)
    assert {path: path.read_bytes() for path in finished} == finished
    (beside,) = Path("results").glob("*--unfinished.json")
    assert "lost-trials" in load_card(beside).tier1.flags


def advised(text, server):
    (line,) = [line for line in text.splitlines() if line.strip().startswith("upliftbench ")]
    return [server.url() if word == "URL" else word for word in shlex.split(line)[1:]]


def test_what_next_works_for_files_elsewhere_and_keeps_the_cap(server, tmp_path):
    setup()
    flags = ["--skill", "../releases", "--taskset", tmp_path / "tasks.yaml", *server.flags()]
    Path("work").mkdir()
    with chdir("work"):
        done = cli("run", *flags, "--price", "1,2", "--max-cost", 5)
        words = advised(done.out, server)
        assert (words[0], advised(cli("card", DB).out, server)) == ("ablate", words)
        assert "--max-cost 5 --price 1,2" in " ".join(words)
        assert "still to run" in cli(*words, "--dry-run").out
        assert load_card(DB).tier1.command == (
            "upliftbench run --skill releases --taskset tasks.yaml --model openai:stand-in"
        )


def test_what_next_keeps_the_cap_of_a_frozen_plan(server):
    dry = cli("run", *setup(), *server.flags(), "--dry-run", "--format=json")
    done = cli("run", "--plan", json.loads(dry.out)["plan"], "--price", "1,2", "--max-cost", 5)
    assert "--max-cost 5" in " ".join(advised(done.out, server))


def test_what_next_asks_for_the_cap_that_an_old_paid_run_did_not_store(server):
    shutil.copytree(ROOT / "tests/compatibility/format-1", ".", dirs_exist_ok=True)
    words = advised(cli("card", "runs.db").out, server)
    assert "--max-cost USD --price 1,2" in " ".join(words)
    assert "--max-cost" in refusal(*words)
    assert "--max-cost" not in load_card("runs.db").tier1.command


def test_an_old_run_that_cost_nothing_is_asked_for_no_cap():
    shutil.copytree(ROOT / "tests/compatibility/format-2", ".", dirs_exist_ok=True)
    with Database(Path("runs.db")) as db:
        assert "--max-cost" not in latest_plan(db).config.invocation.line


@pytest.mark.parametrize(
    ("given", "recorded"),
    [
        ("qwen3-8b.gguf", "qwen3-8b.gguf"),
        ("openai:/home/me/qwen3-8b.gguf", "openai:qwen3-8b.gguf"),
        ("openai:org/q.GGUF", "openai:org/q.GGUF"),
        ("org/q.gguf", "org/q.gguf"),
        ("qwen3:8b", "qwen3:8b"),
    ],
)
def test_a_card_names_the_model_that_ran(server, given, recorded):
    setup(2)
    words = shlex.split(run(server, model=given, exclude=["*.gguf"]).command)
    assert words[-4:] == ["--model", recorded, "--exclude", "*.gguf"]


def test_what_next_keeps_a_flag_that_overrules_the_file_with_the_default(server):
    Path("upliftbench.yaml").write_text("repeats: 1\n")
    flags = [*setup(), *server.flags(), "--repeats", 3, "--shard", "1/2"]
    assert "--repeats 3" in json.loads(cli("run", *flags, "--format=json").out)["tier1"]["command"]
    assert "--repeats 3" in " ".join(advised(cli("card", DB).out, server))


def test_a_shard_is_not_advised_to_run_the_others_trials(server):
    out = cli("run", *setup(), *server.flags(), "--shard", "1/2").out
    assert "This is one shard" in out
    assert "upliftbench run" not in out


def test_no_run_is_advised_where_its_files_are_not(server):
    Path("work").mkdir()
    with chdir("work"):
        assert "upliftbench ablate" in cli("run", *setup(), *server.flags()).out
    assert "upliftbench ablate" not in cli("card", "work" / DB).out


def test_a_link_to_a_skill_elsewhere_is_recorded_by_its_own_name(server):
    setup()
    Path("work").mkdir()
    with chdir("work"):
        Path("link").symlink_to("../releases")
        card = run(server, skill="link", taskset="../tasks.yaml")
    assert card.command.startswith("upliftbench run --skill link ")
