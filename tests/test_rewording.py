"""No stored result, halt or flag rests on the words of a message."""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from tests.support.cli import cli
from tests.support.needs import ROOT
from tests.support.runs import DB, RULE, query, reader, setup
from tests.support.stand_in import Error, Say, StandIn, reasoning, tool

TOO_LONG = "This model's maximum context length is 100 tokens. However, you requested 150 tokens."


def with_the_skill(reply):
    return lambda call: reply(call) if RULE in call.system else reader(call)


def reads_forever(call):
    return tool("read_file", path=".")


def outgrows_the_context(call):
    return Error(400, TOO_LONG) if call.tool_results else reads_forever(call)


def fills_the_disk(call):
    return "Done." if call.tool_results else tool("bash", command="head -c 3000000 /dev/zero >big")


READS, RUNS = {"tools": ["read_file"]}, {"tools": ["bash"]}
# Each has the model's script, the flags of its run, and what its tasks offer.
ENDINGS = {
    "finished": (reader, [], {}),
    "long answer": (with_the_skill(lambda call: Say("And so on", stop="length")), [], {}),
    "long thought": (with_the_skill(lambda call: reasoning(call, 99_000, "")), [], {}),
    "only thought": (lambda call: reasoning(call, 99_000, ""), [], {}),
    "turns": (with_the_skill(reads_forever), ["--max-turns", 2], READS),
    "tokens": (with_the_skill(reads_forever), ["--max-tokens", 400], READS),
    "context": (with_the_skill(outgrows_the_context), [], READS),
    "disk": (with_the_skill(fills_the_disk), ["--max-disk-mb", 1, "--no-sandbox"], RUNS),
    "refused": (with_the_skill(lambda call: Say("No.", stop="refusal")), [], {}),
    "outage": (lambda call: Error(500), ["--retries", 0], {}),
    "rejected": (lambda call: Error(400), [], {}),
    "spent": (reader, ["--price", "20,20", "--max-cost", 0.1], {}),
}


def read(source):
    done = cli("card", source, "--format=json", "--fail-on", "hurts", code=None)
    card = json.loads(done.out)["tier1"] if done.out else {}
    kept = ("experiment", "kind", "verdict_these_tasks", "uplift_pp", "flags", "caps", "command")
    return {"gate": done.code} | {name: card.get(name) for name in kept}


def observe():
    """Bring a run to each ending in this folder, and return all that is no text for people."""
    found, said = {}, []
    for name, (script, flags, task) in ENDINGS.items():
        Path(name).mkdir()
        with chdir(name), StandIn(script) as server:
            words = [*setup(2, **task), *server.flags(), "--concurrency", 1, *flags]
            done = cli("run", *words, code=None)
            trials = query("SELECT task, arm, repeat, ending, faults FROM attempts ORDER BY seq")
            found[name] = {"code": done.code, "calls": len(server.calls), "trials": trials}
            found[name] |= read(DB)
            said.append(done.out + done.err)
    for name in ("format-1", "format-3"):
        shutil.copytree(ROOT / "tests/compatibility" / name, name)
        found[name] = read(f"{name}/runs.db")
    return json.loads(json.dumps(found)), "".join(said)


REWORDED = """
from tests.support.reworded import reword
reword()
import json
from tests.test_rewording import ENDINGS, observe, read
stored = {name: read(f"../plain/{name}/.uplift/runs.db") for name in ENDINGS}
print(json.dumps([*observe(), stored]))
"""


def test_rewording_every_message_changes_no_result_halt_or_flag(monkeypatch):
    for folder in ("plain", "reworded"):
        Path(folder).mkdir()
    with chdir("plain"):
        expected, plain_words = observe()
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    done = subprocess.run(
        [sys.executable, "-c", REWORDED], cwd="reworded", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    found, other_words, stored = json.loads(done.stdout)
    for name in expected:
        assert found[name] == expected[name], name
    for name, card in stored.items():
        assert card.items() <= expected[name].items(), name

    # The test could have failed: the words did change, and each run met its ending.
    for words in ("the cap of", "in a row were lost", "Placebo"):
        assert words in plain_words and words not in other_words
    caps = {flag for one in expected.values() for flag in one["caps"] or ()}
    assert caps == {
        f"--max-{name}"
        for name in ("output-tokens", "reasoning-tokens", "turns", "tokens", "disk-mb")
    }
    halts = {name: one["code"] for name, one in expected.items() if one.get("code")}
    assert halts == {"only thought": 2, "outage": 3, "rejected": 2, "spent": 3}
