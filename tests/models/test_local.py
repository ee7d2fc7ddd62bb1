"""The embedded model, for real, and llama.cpp's own server."""

import json
import math
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.cli import invoke
from tests.support.files import write_skill
from tests.support.needs import program
from tests.support.runs import BODY, transcripts, write_tasks
from upliftbench import InputError, run
from upliftbench.models.local import identify
from upliftbench.models.local.cache import cached_model
from upliftbench.models.local.names import SIZES, resolve

SMALL = {"skill": "releases", "taskset": "tasks.yaml", "repeats": 1, "max_output_tokens": 8}


@pytest.fixture(autouse=True)
def _an_experiment():
    write_skill(Path("releases"), BODY, {"more.md": "There is no more to say."})
    write_tasks(2)


@pytest.mark.local_model
def test_the_twin_is_matched_by_the_models_own_count():
    write_tasks(1)
    result = run(**SMALL, model="local:135M")
    assert (result.tier1.model, result.tier1.twin.tokenizer) == ("SmolLM2-135M-Instruct",) * 2
    assert abs(result.tier1.twin.prompt_gap_pct) <= 2
    assert ("body-only" in result.tier1.flags, result.tier1.cost_usd) == (True, 0)
    with pytest.raises(InputError, match="cannot take tools"):
        run(**SMALL, model="local:135M", activation="auto")


@pytest.mark.local_model
def test_a_dry_run_gives_a_time_for_the_model_whose_speed_we_know(monkeypatch):
    words = ["run", "--skill=releases", "--taskset=tasks.yaml", "--model=local:135M", "--dry-run"]
    assert "CPU" not in invoke(*words)
    monkeypatch.setitem(SIZES, "3B", SIZES["135M"])
    tokens = json.loads(invoke(*words, "--format=json"))["output_tokens"]
    assert f"about {math.ceil(tokens / 8 / 60)} minutes on two CPU cores" in invoke(*words)
    write_skill(Path("releases"), "\n\n".join(f"## Part {n}\n\n{BODY}" for n in range(3)))
    words[0] = "ablate"
    most = json.loads(invoke(*words, "--format=json"))
    assert most["writing_minutes"] == math.ceil(most["output_tokens"] / 8 / 60)
    assert f"if it writes 600 answers of {most['output_tokens'] // 600} tokens" in invoke(*words)


@pytest.mark.local_model
def test_a_prompt_past_the_context_is_refused_not_cut():
    write_skill(Path("releases"), "Count every apple twice. " * 2000)
    with pytest.raises(InputError, match="prompt is too long"):
        run(**SMALL, model="local:135M", arms=["treatment"])


@pytest.mark.system
@pytest.mark.local_model
def test_llama_server_works_through_base_url():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    model = cached_model(resolve("135M"), print)
    command = [program("llama-server"), "-m", model, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        [*command, "-t", "1", "-c", "2048", "--no-warmup"], stderr=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None and not _is_up(port):
                time.sleep(0.2)
            result = run(**SMALL, model="any", base_url=f"http://127.0.0.1:{port}/v1").tier1
        finally:
            server.kill()
    assert [arm.trials for arm in result.arms.values()] == [2, 2, 2]
    assert "SmolLM2-135M" in result.twin.tokenizer and "/" not in result.model


def _is_up(port):
    try:
        return urlopen(f"http://127.0.0.1:{port}/health").status == 200
    except OSError:
        return False


def test_every_spelling_is_one_model_and_a_wrong_one_is_named():
    assert identify(None) == identify("360m") == identify("HuggingFaceTB/SmolLM2-360M-Instruct")
    for name, words in (("9B", "unknown local model"), ("gone.gguf", "no such model file")):
        with pytest.raises(InputError, match=words):
            identify(name)


def test_a_missing_extra_prints_its_install_command(monkeypatch):
    monkeypatch.setattr("upliftbench.models.local.server.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'upliftbench\[local\]"):
        run(**SMALL, model="local")


@pytest.mark.local_model
def test_the_3b_model_calls_tools_and_thinks_only_when_asked():
    if not os.environ.get("UPLIFT_TEST_3B"):
        pytest.skip("set UPLIFT_TEST_3B=1 to download 6.2 GB and test local:3B")
    written = {"kind": "exact", "file": "hello.txt", "contains": "hi"}
    write_tasks(
        1, prompt="Create hello.txt holding the word hi.", tools=["write_file"], grader=written
    )
    given = SMALL | {"model": "local:3B", "arms": ["baseline"], "max_output_tokens": 200}
    assert run(**given, temperature=0).tier1.arms["baseline"].mean_pct == 100
    assert not any(message.thinking for one in transcripts() for message in one.messages)
    write_tasks(1, prompt="What is 6 times 7?")
    with suppress(InputError):  # so small an allowance may halt the run
        run(**given, effort="low", max_reasoning_tokens=20, db="thinking.db")
    assert transcripts("thinking.db")[0].messages[-1].thinking
