"""Each page's commands run in order, in a project like the one that the page supposes."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.agent_clis import use_own_clis
from tests.support.cli import cli
from tests.support.drafting import drafted, is_drafting
from tests.support.files import commit, git, write, write_skill
from tests.support.judges import verdicts
from tests.support.needs import ROOT
from tests.support.runs import DB, RULE, query, reader
from tests.support.stand_in import StandIn
from tests.test_docs import commands

pytestmark = pytest.mark.system

FROM_NOTHING = ("README.md", "README.zh-CN.md", "tutorial.md")
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob(".agents/**/*.md")]
BODY = f"## Tags\n\n{RULE}\n\n## Meetings\n\nMeet on the first day of the week, and keep it short."
EXAMPLES = {"solution": "heliotrope", "wrong": "marigold"}
TASKS = [
    {"id": f"tag-{n}", "prompt": f"Name codeword {n}.", "grader": grader, "examples": EXAMPLES}
    for n, grader in enumerate([{"kind": "exact", "contains": "heliotrope"}] * 2)
] + [
    {
        "id": "kind",
        "prompt": "Greet me.",
        "grader": {"kind": "rubric", "checklist": "It is kind."},
        "examples": EXAMPLES,
    }
]
EVAL = {"id": 1, "prompt": "Name the codeword.", "expectations": ["It names heliotrope."]}
RUN = {"eval_id": 1, "configuration": "with_skill", "run_number": 1, "result": {"pass_rate": 1}}


def model():
    def script(call):
        if is_drafting(call.prompt):
            return drafted(call.prompt)
        if "Questions:" not in call.prompt:
            return reader(call)
        return verdicts(lambda question, _: 5 if "from 1 to 5" in question else True)(call)

    return StandIn(script)


def commit_files(files):
    commit(write(Path(), files))


def furnish(words):
    """What the reference pages take for granted."""
    write_skill(Path("../their-repo"), BODY)
    files = {"evals/taskset.yaml": json.dumps({"name": "set", "tasks": TASKS}), "AGENTS.md": BODY}
    files["upliftbench.yaml"] = "skill: skills/my-skill\ntaskset: evals"
    files["skills/my-skill/evals/evals.json"] = json.dumps({"evals": [EVAL]})
    files["queries.yaml"] = "{positive: [Name the tag.], negative: [Bake a cake.]}"
    files["benchmark.json"] = json.dumps({"runs": [RUN, RUN | {"configuration": "without_skill"}]})
    commit_files(files | {".gitignore": ".uplift"})
    if "--installed" in words:
        write_skill(Path.home() / ".claude/skills/my-skill", BODY)
    if "--select" in words and "--skill" in words:
        other = write_skill(Path("skills/other"), BODY)
        commit_files(
            {
                f"{other}/evals/evals.json": json.dumps({"evals": [EVAL]}),
                "upliftbench.yaml": "skill: .",
            }
        )
    if "mine" in words:
        commit_files({"sums.py": "def add(a, b): return a - b"})
        test = "from sums import add\ndef test_add(): assert add(1, 2) == 3"
        commit_files({"sums.py": "def add(a, b): return a + b", "test_sums.py": test})
    if words & {"view", "runs", "card", "compare"}:
        cli("run", "--model", "stand-in", "--save")
        shutil.copy(next(Path("results").glob("*.json")), "old.json")


def is_run_elsewhere(words):
    """Agent CLIs need a paid model. Other tests run the commands of servers and examples."""
    return "--harness" in words or "--base-url" in words or any("examples/" in w for w in words)


def as_typed(word):
    if "*" in word and word.endswith(".json"):
        return sorted(map(str, Path().glob(word)))
    if word == "TRIAL":
        return query("SELECT id FROM attempts", DB)[0]
    return [{"local:3B": "stand-in", "MODEL": "openai:gpt-6-luna", "CAP": "5"}.get(word, word)]


@pytest.mark.parametrize("page", [p for p in PAGES if any(commands(p))], ids=lambda page: page.name)
def test_a_pages_commands_work(page, tmp_path, monkeypatch):
    use_own_clis(monkeypatch, tmp_path / "home")
    monkeypatch.chdir(write_skill(tmp_path / "project/skills/my-skill", BODY).parents[1])
    git(".", "init", "--initial-branch=main")
    commit()
    walk = [words for words in commands(page) if not is_run_elsewhere(words)]
    with model() as server:
        monkeypatch.setenv("UPLIFT_BASE_URL", server.url())
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url("anthropic"))
        if page.name not in FROM_NOTHING:
            furnish({word for words in walk for word in words})
        for words in walk:
            done = cli(*(typed for word in words for typed in as_typed(word)), code=None)
            assert done.code == 0 or (done.code == 1 and "--fail-on" in words), (words, done.err)
    if page.name in ("README.md", "tutorial.md"):
        assert "my-skill" in Path("site/index.html").read_text("utf-8")
        assert Path(".uplift/short/my-skill/SKILL.md").is_file()


def test_the_commands_behind_our_study_and_calibration_still_work(monkeypatch):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("study"))
    walk = [w for w in commands(ROOT / "results/README.md") if {"study", "calibrate"} & {*w}]
    # test_web_guidance.py runs the set that needs Chromium.
    walk = [words for words in walk if "web-guidance" not in words]
    assert len(walk) == 4
    with model() as server:
        monkeypatch.setenv("UPLIFT_BASE_URL", server.url())
        for words in walk:
            cli(*(word.replace("local:", "").replace("local", "stand-in") for word in words))
    assert Path("examples/shop-desk/study/README.md").is_file()
