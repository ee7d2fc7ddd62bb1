"""The dispatched workflow under act, called as the workflow that `init` writes calls it."""

import json
import shutil

import pytest

from tests.github.act import act
from tests.github.storage_actions import storage_actions
from tests.support.cli import cli
from tests.support.files import about, write, write_skill
from tests.support.forking import forked_commands
from tests.support.needs import ROOT
from tests.support.stand_in import KEY, Say, StandIn

pytestmark = pytest.mark.system

TASKS = """
name: tiny
limits: {output_tokens: 8}
tasks:
  - {id: tag, skill: tags, prompt: How is a release tagged?,
     grader: {kind: exact, contains: [rel-]}}
  - {id: prefix, skill: tags, prompt: How does a tag begin?,
     grader: {kind: exact, contains: [rel]}}
"""
WORKFLOW = ".github/workflows/benchmark.yml"


@pytest.fixture(scope="module")
def commands():
    with forked_commands() as folder:
        yield folder


@pytest.fixture
def dispatch(repo, github, commands, tmp_path):
    write(repo.origin, {"evals/taskset.yaml": TASKS})
    repo.push()
    cli("init", cwd=repo.checkout)
    ours = write(tmp_path / "ours", {WORKFLOW: (ROOT / WORKFLOW).read_bytes()})
    actions = storage_actions(tmp_path / "actions", commands)
    actions["upliftbench/upliftbench@main"] = ours

    def run(inputs, code=0, number=1, attempt=1):
        event = {"inputs": {"skill": "skills/tags", "repeats": "1", "max-cost": "1", **inputs}}
        env = {"STORE": tmp_path, "GITHUB_RUN_ID": number, "GITHUB_RUN_ATTEMPT": attempt}
        flags = ["--workflows", ".github/workflows/upliftbench-run.yml"]
        flags += ["--secret", f"OPENAI_API_KEY={KEY}"]
        where = (repo.checkout, "workflow_dispatch", event, github, tmp_path / "act", actions)
        done = act(*where, *flags, env=env)
        assert done.code == code, done.log
        assert "Traceback" not in done.log, done.log
        return done

    return run


@pytest.fixture
def provider(repo, dispatch):
    """Each call costs 8 cents, and is paid for by its output alone."""
    with StandIn(lambda call: Say("rel-03.1", output_tokens=8)) as server:
        flags = server.flags()
        config = {"taskset": "evals", "price": "0,10000", "concurrency": 1}
        config |= {name: flags[flags.index(f"--{name}") + 1] for name in ("model", "base-url")}
        write(repo.checkout, {"upliftbench.yaml": json.dumps(config)})
        yield server


def result(tmp_path, number):
    (folder,) = tmp_path.glob(f"artifacts/{number}/*-result")
    (card,) = folder.rglob("*.json")
    return json.loads(card.read_text("utf-8"))["tier1"]


@pytest.mark.local_model
def test_plan_shards_and_pool_on_the_embedded_model(dispatch, github, tmp_path):
    run = dispatch({"model": "local:135M", "shards": "2", "max-cost": "0", "pull-request": "7"})
    assert len(list(tmp_path.glob("artifacts/1/*-shard-*/*.db"))) == 2
    assert [arm["trials"] for arm in result(tmp_path, 1)["arms"].values()] == [2, 2, 2]
    assert "2 tasks × 3 arms" in run.summary
    assert github.ours[0].partition("\n")[2] in run.summary


def test_reruns_keep_to_the_cap_and_nothing_is_paid_twice(
    dispatch, provider, github, repo, tmp_path
):
    capped = {"max-cost": "0.25"}
    run = dispatch(capped, code=1)
    assert len(provider.calls) == 3
    assert "dispatch again with resume: 1" in run.summary

    shutil.rmtree(tmp_path / "artifacts")  # as "Re-run all jobs" does
    dispatch(capped, code=1, attempt=2)
    assert len(provider.calls) == 3

    shutil.rmtree(tmp_path / "cache")  # as a week does
    assert "cap is spent" in dispatch(capped, code=1, attempt=3).log
    assert len(provider.calls) == 3

    (partial,) = tmp_path.glob("artifacts/1/*-result/**/*.json")
    shutil.copy(partial, repo.checkout / "old.json")
    more = {"resume": "1", "shards": "2", "compare": "old.json", "pull-request": "7"}
    dispatch(more, number=2)
    assert len(provider.calls) == 6
    assert result(tmp_path, 2)["cost_usd"] == pytest.approx(0.48)
    (compared,) = tmp_path.glob("artifacts/2/*-result/compare.md")
    assert github.ours[0].endswith(compared.read_text("utf-8"))
    assert not any(KEY.encode() in db.read_bytes() for db in tmp_path.glob("artifacts/*/*/*.db"))


def test_a_rerun_that_cannot_know_what_was_spent_calls_no_model(dispatch, provider):
    assert "its spending is unknown" in dispatch({}, code=1, attempt=2).log
    assert not provider.calls


def test_a_dry_run_ends_with_the_plan(dispatch, provider, tmp_path):
    assert "about $60.48" in dispatch({"dry-run": "true"}).summary
    assert not provider.calls
    assert [path.name for path in tmp_path.glob("artifacts/*/*/*")] == ["plan.db"]


def test_a_pull_request_runs_only_what_changed_and_fails_a_gutted_skill(dispatch, provider, repo):
    provider.script = lambda call: Say("No." if "YY" in call.system else "rel-3", output_tokens=1)
    inputs = {"skill": "skills", "changed": "HEAD", "against": "HEAD"}
    assert "nothing to run" in dispatch(inputs).summary
    assert not provider.calls
    edited = "Tag each release as rel-YY.N."
    write_skill(repo.checkout / "skills/tags", edited, description=about("tags"))
    log = dispatch(inputs, code=1, number=2).log
    assert "Failed: the edit is worse" in log, log
    sent = "".join(call.system for call in provider.calls)
    assert ("rel-YY.N" in sent, "one line a change" in sent) == (True, False)


def test_a_check_comments_with_the_task_that_broke(dispatch, provider, github, repo):
    def model(call):
        is_broken = "YY" in call.system and "begin" in call.prompt
        return Say("No." if is_broken else "rel-3", output_tokens=1)

    provider.script = model
    edited = "Tag each release as rel-YY.N."
    write_skill(repo.checkout / "skills/tags", edited, description=about("tags"))
    inputs = {"skill": "skills", "check": "HEAD", "repeats": "", "pull-request": "7"}
    run = dispatch(inputs, code=1)
    assert "at most 60" in run.summary
    assert "since it broke prefix" in run.log
    assert "A task broke" in github.ours[0] and "A new answer" in github.ours[0]
