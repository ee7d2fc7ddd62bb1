"""--changed and --against: every change that an agent or a grader would meet, and no other."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import about, commit, git, write, write_skill
from tests.support.packages import (
    FILLER,
    GUTTED,
    body,
    evals,
    knows,
    skill,
    tasks,
    taskset,
    topics,
)
from tests.support.runs import DB
from tests.support.stand_in import StandIn
from upliftbench import load_card, scope

pytestmark = pytest.mark.slow

PULL_REQUEST = ["--changed", "main", "--fail-on", "worse"]


@pytest.fixture
def server():
    with StandIn(knows) as running:
        yield running


@pytest.fixture(autouse=True)
def _no_user_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-such-config"))
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")


def run(server, *flags, code=0):
    return cli("run", "--skill", ".", *server.flags(), *flags, code=code)


def changed(*flags):
    """The names on the line that says what has changed. No model is needed for that."""
    done = cli(
        *("run", "--skill", ".", "--changed", "main", "--dry-run", *flags),
        *("--model", "m", "--base-url", "http://127.0.0.1:1/v1", "--arms", "treatment"),
        code=None,
    )
    if "nothing was run" in done.err:
        assert done.code == 0
        return []
    assert "Changed since main: " in done.err, done.err
    return done.err.partition("Changed since main: ")[2].partition("\n")[0].split(", ")


def two_skills():
    skill("skills/a")
    skill("skills/b")
    return commit()


def test_the_command_for_pull_requests_fails_a_gutted_skill_and_passes_a_rewording(server):
    two_skills()
    git(".", "switch", "-qc", "work")
    skill("skills/a", f"{body('a')} Smile.")
    run(server, *PULL_REQUEST)
    skill("skills/a", GUTTED)
    commit()
    assert "the edit is worse" in run(server, *PULL_REQUEST, code=1).err
    assert topics(server).keys() == {"a"}


@pytest.mark.parametrize("flags", [PULL_REQUEST, ["--against", "main", "--fail-on", "worse"]])
def test_a_renamed_skill_is_compared_with_its_old_self(server, flags):
    two_skills()
    Path("skills/a").rename("skills/renamed")
    write_skill(Path("skills/renamed"), GUTTED, description=about("something"))
    run(server, *flags, "--untested", "description:*", "--arms=treatment", code=1)
    assert load_card(DB).tier1.edit.difference_pp == -100


def test_a_skill_that_cannot_be_matched_is_refused_until_the_old_one_is_given_up(server):
    two_skills()
    shutil.rmtree("skills/a")
    skill("skills/easy", GUTTED)
    assert "a is gone" in run(server, *PULL_REQUEST, code=2).err
    assert not server.calls
    run(server, *PULL_REQUEST, "--untested", "a")


def test_a_skill_that_was_moved_into_the_package_is_not_taken_for_a_new_one(server):
    skill("old/a")
    skill("skills/b")
    commit()
    Path("old/a").rename("skills/a")
    skill("skills/a", GUTTED)
    done = cli("run", "--skill", "skills", *server.flags(), *PULL_REQUEST, code=2)
    assert "a is gone" in done.err


def test_a_new_skill_is_set_against_having_none(server):
    two_skills()
    skill("skills/new")
    skill("skills/b", f"{body('b')} Smile.")
    run(server, *PULL_REQUEST)
    rows = {row.name: row.edit.difference_pp for row in load_card(DB).tier1.skills}
    assert rows == {"new": 100, "b": 0}
    asked_of_new = [call.system for call in server.calls if "Ask new" in call.prompt]
    assert not any("secret of b" in system for system in asked_of_new)


@pytest.mark.parametrize("word", ["hurts", "worse"])
@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"skills/a/evals/evals.json": "{"}, "evals.json"),
        ({"skills/a/evals/evals.json": evals("a").replace("assertions", "asertions")}, "a-0"),
        ({"skills/a/evals/evals.json": evals("a").replace('"id": 1', '"files": ["x"]')}, "lacks"),
        ({"skills/a/evals/evals.json": None}, "a has no tasks"),
        ({"skills/a/SKILL.md": None, "skills/a/SKILL.txt": GUTTED}, "a is no longer a skill"),
    ],
)
def test_no_gate_passes_over_what_is_left_out(server, files, why, word):
    two_skills()
    for name, text in files.items():
        if text is None:
            Path(name).unlink()
        else:
            Path(name).write_text(text)
    flags = ["--changed", "main", "--fail-on", word]
    assert why in run(server, *flags, code=2).err
    skill("skills/b", f"{body('b')} Smile.")
    assert why in run(server, *flags, code=2).err
    assert not server.calls
    assert "Not measured" in run(server, "--changed=main", "--against=main", "--repeats=1").out
    assert why in cli("card", DB, "--fail-on", word, code=2).err
    cli("runs", "export", "--out", "trials.csv")
    cli("card", "trials.csv", "--fail-on", word, code=2)


def test_a_team_may_list_the_skills_that_it_does_not_test(server):
    two_skills()
    skill("skills/notes", count=0)
    run(server, *PULL_REQUEST, code=2)
    write(Path(), {"upliftbench.yaml": "untested: [note*]"})
    assert "nothing was run" in run(server, *PULL_REQUEST).err
    run(server, "--fail-on", "hurts")
    assert topics(server).keys() == {"a", "b"}


def test_a_task_for_a_misspelt_skill_is_not_dropped(server):
    skill("skills/a", count=0)
    skill("skills/b", count=0)
    write(Path(), {"t.yaml": taskset(tasks("easy", skill="a") + tasks("a", skill="aa"))})
    commit()
    skill("skills/a", GUTTED, count=0)
    assert "for aa, which" in run(server, *PULL_REQUEST, "--taskset", "t.yaml", code=2).err


def test_the_examples_from_init_pass_no_gate(server):
    skill("skills/a", count=0)
    cli("init")
    commit()
    skill("skills/a", GUTTED, count=0)
    assert "examples from init" in cli("run", *server.flags(), *PULL_REQUEST, code=2).err


@pytest.mark.parametrize("for_others", [tasks("b", skill="b"), tasks("easy")])
def test_a_configured_set_does_not_hide_a_changed_skills_own_tasks(server, for_others):
    write(Path(), {"upliftbench.yaml": "skill: .\ntaskset: t.yaml", "t.yaml": taskset(for_others)})
    two_skills()
    skill("skills/a", GUTTED)
    cli("run", *server.flags(), *PULL_REQUEST, code=1)
    assert "b" not in topics(server)


def test_nothing_is_paid_to_set_a_skill_against_itself(server):
    two_skills()
    assert "No skill differs from HEAD" in run(server, "--against", "HEAD").err
    assert not server.calls
    run(server, "--against", "HEAD", "--fail-on", "worse,hurts")
    assert len(server.calls) == 2 * 3 * 3 * 3
    cli("card", DB, "--fail-on", "worse")


def test_a_change_that_breaks_the_tasks_of_an_unedited_skill_does_not_pass(server):
    two_skills()
    write(Path(), {"skills/a/evals/evals.json": evals("a", 4)})
    run(server, *PULL_REQUEST)
    assert topics(server) == {"a": 4 * 3 * 3}
    write(Path(), {"skills/a/evals/evals.json": evals("a").replace("right", "never")})
    assert "fails all of its tasks" in run(server, *PULL_REQUEST, code=2).err


def test_other_peoples_merges_are_no_change(server):
    two_skills()
    git(".", "branch", "work")
    skill("skills/b", GUTTED)
    skill("skills/a", f"{body('a')} The secret of main.")
    commit()
    git(".", "switch", "-q", "work")
    assert changed() == []
    skill("skills/a", f"{body('a')} Smile.")
    run(server, *PULL_REQUEST)
    assert topics(server).keys() == {"a"}
    assert not any("secret of main" in call.system for call in server.calls)


def clone(monkeypatch, *flags):
    source = Path.cwd()
    git(source.parent, "clone", "-q", *flags, source.as_uri(), "clone")
    monkeypatch.chdir(source.parent / "clone")
    return source


def test_a_local_branch_that_was_not_pulled_is_no_change(monkeypatch):
    two_skills()
    source = clone(monkeypatch)
    skill(source / "skills/b", GUTTED)
    commit(source)
    git(".", "fetch", "-q")
    git(".", "switch", "-qc", "work", "origin/main")
    assert changed() == []


def with_files():
    skill("skills/a", count=0)
    skill("skills/b")
    own = tasks("a", fixture="../../../fixtures/a", tools=[])
    files = {
        "skills/a/evals/taskset.yaml": taskset(own),
        "skills/a/scripts/go.sh": "echo one\necho two\n",
        "fixtures/a/notes.txt": "One.\nTwo.\n",
        "fixtures/unused/notes.txt": "Three.\n",
        "shared/rules.md": f"{FILLER}\n",
        "README.md": "Hello.\n",
    }
    write(Path(), files)
    Path("skills/a/scripts/go.sh").chmod(0o755)
    Path("skills/b/rules.md").symlink_to("../../shared/rules.md")
    commit()


WINDOWS = [f"--config=core.{x}" for x in ("autocrlf=true", "symlinks=false", "filemode=false")]


@pytest.mark.parametrize("flags", [[], WINDOWS, ["--filter=blob:none"], ["--depth=1"]])
def test_each_kind_of_clone_sees_its_changes_and_no_others(monkeypatch, flags):
    with_files()
    clone(monkeypatch, *flags)
    if flags == WINDOWS:
        assert b"\r\n" in Path("skills/a/SKILL.md").read_bytes()
        Path("skills/a/scripts/go.sh").chmod(0o644)
    assert changed() == []
    with Path("skills/a/evals/taskset.yaml").open("a") as file:
        file.write("\n")
    write(Path(), {"README.md": "Bye.", "fixtures/unused/notes.txt": "", "skills/b/evals/x": ""})
    assert changed() == []
    write(Path(), {"fixtures/a/notes.txt": "Four."})
    assert changed() == ["a"]
    report = json.loads(cli("probe", ".", "--against", "main", "--format", "json").out)
    assert not report["tier0"]["change"]["skills"]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"fixtures/a/new.txt": "New."}, ["a"]),
        ({"shared/rules.md": "Other rules."}, ["b"]),
        ({"skills/a/scripts/go.sh": "echo three"}, ["a"]),
        ({".gitignore": "*.log", "skills/a/run.log": "Ran.", "skills/b/evals/x.log": ""}, []),
    ],
)
def test_a_file_changes_the_skills_that_use_it(files, names):
    with_files()
    write(Path(), files)
    assert changed() == names


def test_evals_that_only_moved_are_no_change():
    two_skills()
    Path("tests").mkdir()
    Path("skills/a/evals").rename("tests/a")
    assert changed() == []


@pytest.mark.parametrize("place", ["image", "dockerfile"])
def test_an_image_is_no_change_and_its_dockerfile_is(place):
    skill("skills/a", count=0)
    skill("skills/b", count=0)
    own = tasks("a", skill="a", dockerfile="box/Dockerfile") + tasks("b", skill="b")
    shared = {"image": "example"} if place == "image" else {"dockerfile": "all/Dockerfile"}
    files = dict.fromkeys(("t/box/Dockerfile", "t/all/Dockerfile"), "FROM example")
    write(Path(), {"t/taskset.yaml": taskset(own, **shared), **files})
    commit()
    assert changed("--taskset", "t") == []
    write(Path(), {"t/box/Dockerfile": "FROM other"})
    assert changed("--taskset", "t") == ["a"]


def test_a_worktree_and_a_subfolder_see_the_same(monkeypatch):
    two_skills()
    git(".", "worktree", "add", "-q", "../tree")
    monkeypatch.chdir("../tree/skills")
    assert changed() == []
    write(Path(), {"a/evals/evals.json": evals("a", 4)})
    assert changed() == ["a"]


def test_a_change_inside_a_submodule_is_seen(server):
    skill("../inner/a")
    commit(Path("../inner"))
    skill("skills/b")
    commit()
    git(".", "-c", "protocol.file.allow=always", "submodule", "-q", "add", "../inner", "vendor")
    commit()
    assert changed() == []
    git(".", "switch", "-qc", "work")
    skill("vendor/a", GUTTED)
    commit(Path("vendor"))
    commit()
    run(server, *PULL_REQUEST, code=1)
    git(".", "submodule", "-q", "deinit", "-f", "vendor")
    assert "vendor has changed since main, but" in run(server, *PULL_REQUEST, code=2).err


def test_a_changed_skill_outside_a_sparse_checkout_is_not_passed(server):
    two_skills()
    git(".", "switch", "-qc", "work")
    git(".", "sparse-checkout", "set", "skills/b")
    assert changed() == []
    git(".", "sparse-checkout", "disable")
    skill("skills/a", GUTTED)
    commit()
    git(".", "sparse-checkout", "set", "skills/b")
    assert "skills/a has changed since main, but" in run(server, *PULL_REQUEST, code=2).err


def test_a_shallow_clone_with_no_merge_base_is_refused(server, monkeypatch):
    two_skills()
    git(".", "switch", "-qc", "work")
    commit()
    clone(monkeypatch, "--depth=1", "--no-single-branch")
    assert "fetch-depth: 0" in run(server, *PULL_REQUEST, code=2).err


def test_a_skill_that_git_ignores_is_not_called_unchanged(server):
    write(Path(), {".gitignore": "private/"})
    commit()
    done = cli("run", "--skill", skill("private/a"), *server.flags(), *PULL_REQUEST, code=2)
    assert "ignored by git" in done.err


def test_a_changed_hook_is_named_where_no_harness_runs_it(server):
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "hooks/go"}]}]}}
    files = {".claude-plugin/plugin.json": '{"name": "port"}', "hooks/go": "echo One."}
    files["package.json"] = '{"version": "1.0.0"}'
    write(Path(), {**files, "hooks/hooks.json": json.dumps(hooks)})
    two_skills()
    write(Path(), {"package.json": '{"version": "1.1.0"}'})
    assert changed() == []
    write(Path(), {"hooks/go": "echo Two."})
    assert "plugin:port has changed in hooks" in run(server, *PULL_REQUEST, code=2).err
    run(server, *PULL_REQUEST, "--untested", "plugin:port")
    assert not server.calls


def test_the_copy_that_an_agent_loads_is_measured(server):
    skill(".claude/skills/easy", f"Always say wrong. {FILLER}")
    skill("backup/easy")
    run(server, "--fail-on", "hurts", code=1)
    commit()
    skill("backup/easy", GUTTED)
    assert changed() == []


def test_two_copies_that_agents_load_must_agree(server):
    skill("skills/a")
    skill(".claude/skills/a")
    commit()
    write(Path(), {".claude/skills/a/notes.md": "More."})
    assert ".claude/skills/a has changed" in run(server, *PULL_REQUEST, code=2).err
    skill(".claude/skills/a", GUTTED)
    assert "both the skill a, and differ" in run(server, code=2).err
    assert not server.calls
    run(server, "--exclude", ".claude")


def test_planning_that_takes_a_while_says_what_it_is_doing(server, monkeypatch):
    two_skills()
    said, read = threading.Event(), scope.read_whole

    def say(line):
        if line == "Planning: reading the skills":
            said.set()

    def read_slowly(*args):
        said.wait(60)
        return read(*args)

    monkeypatch.setattr("upliftbench.runner.progress.PLANNING_QUIET_FOR", 0.01)
    monkeypatch.setattr("upliftbench.runner.progress.PLANNING_EVERY", 0.01)
    monkeypatch.setattr("upliftbench.cli.running.say", say)
    monkeypatch.setattr(scope, "read_whole", read_slowly)
    run(server, "--dry-run")
    assert said.is_set()


@pytest.mark.parametrize("how", ["--changed", "--against"])
def test_tasks_that_name_no_skill_cannot_clear_one_of_several(server, how):
    for name in "ab":
        skill(f"skills/{name}", count=0)
    write(Path(), {"tasks.yaml": taskset([*tasks("a"), *tasks("b")])})
    commit()
    skill("skills/a", GUTTED, count=0)
    flags = ["--taskset", "tasks.yaml", how, "main", "--fail-on", "worse"]
    assert "give its tasks `skill: a`" in run(server, *flags, code=2).err
    assert not server.calls
    run(server, *flags, "--select", "a", code=1)


@pytest.mark.parametrize("flags", [["--split", "held-out"], ["--task", "b*"]])
def test_no_filter_of_tasks_drops_a_changed_skill(server, flags):
    for name in "ab":
        skill(f"skills/{name}", count=0)
    listed = [*tasks("a", skill="a"), *tasks("b", skill="b", split="held-out")]
    write(Path(), {"tasks.yaml": taskset(listed)})
    commit()
    skill("skills/a", GUTTED, count=0)
    skill("skills/b", f"{body('b')} More.", count=0)
    done = run(server, "--taskset", "tasks.yaml", *PULL_REQUEST, *flags, code=2)
    assert "a has changed, but --split or --task" in done.err


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("description: ", "description: Never use this. "),
        lambda text: text.replace("description: ", "disable-model-invocation: true\ndescription: "),
    ],
)
def test_a_forced_run_cannot_clear_an_edit_of_what_loads_the_skill(server, edit):
    two_skills()
    main = Path("skills/a/SKILL.md")
    main.write_text(edit(main.read_text()))
    assert "--activation auto" in run(server, *PULL_REQUEST, code=2).err
    assert changed("--untested", "description:*") == []
    assert (changed("--activation", "auto"), server.calls) == (["a"], [])
    main.write_text(main.read_text().replace(body("a"), GUTTED))
    run(server, *PULL_REQUEST, "--untested", "description:*", "--arms=treatment", code=1)


def test_a_built_file_that_was_brought_back_is_not_called_unchanged(server):
    write(Path(), {".gitignore": "dist/\n.uplift/", "skills/a/dist/rules.md": "One."})
    two_skills()
    write(Path(), {"skills/a/dist/rules.md": "Two."})
    flags = [*PULL_REQUEST, "--exclude", "!dist/rules.md"]
    assert "skills/a/dist/rules.md is ignored by git" in run(server, *flags, code=2).err
    run(server, *flags, "--untested", "*/dist/*")


@pytest.mark.parametrize("link", ["c", "a/rules.md"])
def test_a_change_behind_a_link_out_of_the_package_is_not_passed(server, link):
    skill("skills/a")
    skill("src/c")
    Path("skills", link).symlink_to("../src/c" if link == "c" else "../../src/c/SKILL.md")
    commit()
    flags = ["run", "--skill", "skills", *server.flags()]
    cli(*flags, *PULL_REQUEST)
    skill("src/c", GUTTED)
    assert f"{link} is a symlink" in cli(*flags, *PULL_REQUEST, code=2).err
    cli(*flags, "--fail-on", "hurts", code=2 if link == "c" else 0)


def test_a_stray_copy_does_not_stand_for_a_skill_that_git_ignores(server):
    skill("backup/aa")
    skill(".claude/skills/aa", f"Always say wrong. {FILLER}")
    write(Path(), {".gitignore": ".claude/"})
    commit()
    assert ".claude/skills/aa is ignored by git" in run(server, "--fail-on", "hurts", code=2).err
