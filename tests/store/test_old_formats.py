"""What earlier releases stored as English is read as a value."""

import json
from pathlib import Path

import pytest

from upliftbench.spec.invocation import Invocation
from upliftbench.spec.transcript import Cap, Transcript
from upliftbench.store.database import Database
from upliftbench.store.old_formats import plan_of_today, transcript_of_today


@pytest.mark.parametrize(
    ("detail", "kind", "limit", "flag"),
    [
        ("the cap of 30 turns", "turns", 30, "--max-turns"),
        ("the cap of 2000000 tokens", "tokens", 2_000_000, "--max-tokens"),
        ("the cap of 0.5 seconds", "seconds", 0.5, "--max-seconds"),
        ("the cap of 4096 output tokens", "output_tokens", 4096, "--max-output-tokens"),
        ("the cap of 25000 reasoning tokens", "reasoning_tokens", 25_000, "--max-reasoning-tokens"),
        ("the cap of 5 MB of disk", "disk_mb", 5, "--max-disk-mb"),
        ("the cap of 64 MB of memory", "memory_mb", 64, "--max-memory-mb"),
        ("the cap of 10 processes", "processes", 10, "--max-processes"),
        ("the model's context", "context", None, None),
        ("the workspace's size", "workspace", None, None),
    ],
)
def test_a_cap_is_read_from_its_old_words(detail, kind, limit, flag):
    cap = transcript_of_today(Transcript(ending="capped", detail=detail)).cap
    assert (cap, cap.flag) == (Cap(kind=kind, limit=limit), flag)


def invocation_of(command, **config):
    model = {"provider": "openai", "id": "qwen3-8b.gguf"}
    body = {"experiment": "e", "setup": {"model": model}, "config": {"command": command, **config}}
    with Database(Path("runs.db"), create=True) as db:
        plan = json.loads(plan_of_today(db, json.dumps(body)))
    return Invocation(**plan["config"]["invocation"])


@pytest.mark.parametrize(
    ("command", "config", "kind"),
    [
        ("run --skill 'a b' --fresh --select x --select y --variant old=v1 --arms a,b", {}, "run"),
        ("probe . --only trigger-precision,injection --model m", {}, "probe"),
        ("taskset calibrate tasks --model m --repeats 2", {}, "calibration"),
        ("ablate --trials 90 --skill a --model m", {"kind": "ablation"}, "ablation"),
    ],
)
def test_an_old_command_prints_as_it_did(command, config, kind):
    found = invocation_of(f"upliftbench {command}", **config)
    assert (found.kind, found.public_line) == (kind, f"upliftbench {command}")


def test_a_servers_model_that_was_recorded_as_local_is_put_right():
    found = invocation_of("upliftbench run --model local:")
    assert found.public_line == "upliftbench run --model openai:qwen3-8b.gguf"
