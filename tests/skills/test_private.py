"""Key files and files that git ignores are no part of a skill, in any command."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import commit, git, write, write_skill
from tests.support.runs import BODY, DB, reader, write_tasks
from tests.support.stand_in import StandIn
from upliftbench.skills.plugins import read_plugins
from upliftbench.skills.read import read_package, survey
from upliftbench.store.blobs import get_tree
from upliftbench.store.database import Database
from upliftbench.store.plans import plans_run
from upliftbench.tasks.fixtures import read_fixture

SECRET = "wombat-4471"
PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
KEYS = {
    ".aws/credentials": SECRET,
    ".npmrc": f"//registry.example.com/:_authToken={SECRET}",
    "deploy.pem": PRIVATE_KEY,
}
TOKEN = "ghp_" + "Zr8kQ2mN5vB7xL0pT3yH6jD9sW1cF4gA2eU7"


def resources(path, *exclude):
    return {
        f"{skill.path}/{name}".removeprefix("./")
        for skill in read_package(Path(path), exclude).skills
        for name in skill.resources
        if name != ".gitignore"
    }


@pytest.mark.parametrize("dry_run", [True, False])
def test_nothing_private_is_counted_sent_or_stored(dry_run):
    ignored = {"notes.local.md": SECRET, ".gitignore": ".aws\n.npmrc\n*.pem\n*.local.md\n"}
    commit(write_skill(Path("releases"), BODY, {**KEYS, **ignored, "guide.md": "Be brief."}))
    counted = []

    def count(body):
        counted.append(body["messages"][0]["content"])
        return {"input_tokens": 7 + len(counted[-1]) // 3}

    with StandIn(reader, pages={"/v1/messages/count_tokens": count}) as server:
        flags = ["--skill=releases", f"--taskset={write_tasks(1)}", "--repeats=1"]
        flags += server.flags("anthropic", "claude-x")
        said = cli("run", *flags, "--dry-run" if dry_run else "--yes")
    assert "Be brief." in counted and SECRET not in str([counted, server.calls])
    (line,) = [line for line in said.err.splitlines() if "left out" in line]
    assert ".aws/, .npmrc, deploy.pem, notes.local.md; --exclude '!PATH'" in line
    if dry_run:
        assert "releases/deploy.pem" in said.out.partition("Hidden from it")[2]
        return
    with Database(DB, create=False) as db:
        (stored,) = plans_run(db)[0].arms["treatment"]
        assert get_tree(db, stored.tree).keys() == {"SKILL.md", ".gitignore", "guide.md"}


def test_probe_and_placebo_name_what_they_leave_out_and_the_card_does_not():
    commit(write_skill(Path("a"), BODY, {".gitignore": "acme.md", "acme.md": SECRET, **KEYS}))
    probed, twin = cli("probe", "a", "--format=json"), cli("placebo", "a", "--out=twin")
    assert "acme.md" in probed.err and "acme.md" in twin.err
    assert json.loads(probed.out)["tier0"]["skills"][0]["files"].keys() == {".gitignore"}
    assert "acme" not in probed.out
    assert {path.name for path in Path("twin").iterdir()} == {"SKILL.md", ".gitignore"}


def test_one_list_serves_skills_and_fixtures():
    keys = KEYS | dict.fromkeys(
        ("a/.ssh/config", ".ENV.local", "id_ed25519", "app.p12", ".docker/config.json"), SECRET
    )
    keys |= {
        "both.pem": CERTIFICATE + PRIVATE_KEY,
        "config/master.key": SECRET,
        "deploy_key": PRIVATE_KEY,
        ".env.d/production": SECRET,
        "credentials.json": json.dumps({"installed": {"client_secret": SECRET}}),
        "b/.npmrc": f"registry=https://me:{SECRET}@registry.example.com",
    }
    harmless = {
        "ca.pem": CERTIFICATE,
        "talk.key": b"PK\x03\x04",
        "id_ed25519.pub": "ssh-ed25519 AAAA",
        ".env.sample": "KEY=",
        "c/.npmrc": "save-exact=true\n//registry.example.com/:_authToken=${NPM_TOKEN}",
        "token.json": '{"colour": "red"}',
        "docs/secrets.md": "password: hunter2",
    }
    write_skill(Path("a"), BODY, keys | harmless)
    assert resources("a") == harmless.keys()
    assert read_fixture(Path(), "a").keys() == {"SKILL.md", *harmless}


@pytest.mark.parametrize(
    ("pattern", "back"),
    [
        ("!dist/tool.js", {"tool.js"}),
        ("!./dist/tool.js", {"tool.js"}),
        ("!skills/a/dist/tool.js", {"tool.js"}),
        ("!**/dist/*.js", {"tool.js", "other.js"}),
        ("!dist/", {"tool.js", "other.js"}),
        ("!dist/test.pem", {"test.pem"}),
        ("!other/tool.js", set()),
    ],
)
def test_a_pattern_brings_a_file_back_and_a_key_file_only_by_its_name(pattern, back):
    built = {f"dist/{name}": "x" for name in ("tool.js", "other.js", "test.pem", ".env")}
    write_skill(Path("skills/a"), BODY, built)
    commit(write(Path(), {".gitignore": "dist/"}))
    assert resources(".", pattern) == {f"skills/a/dist/{name}" for name in back}


@pytest.mark.parametrize("rule", [".claude/", ".claude/**", ".claude/skills/*", "/*"])
@pytest.mark.parametrize("named", [".claude/skills/a", ".claude/skills"])
def test_a_skill_in_an_ignored_folder_can_be_named_and_the_other_rules_hold(rule, named):
    commit(write(Path(), {".gitignore": f"{rule}\n*.local.md"}))
    files = {"guide.md": "x", "a.local.md": SECRET, ".gitignore": "own.txt", "own.txt": SECRET}
    write_skill(Path(".claude/skills/a"), BODY, files)
    (skill,) = read_package(Path(named)).skills
    assert skill.resources.keys() == {"guide.md", ".gitignore"}


def test_an_ignored_skill_is_no_part_of_its_package_and_is_named():
    commit(write(Path(), {".gitignore": ".claude/\nbuild/", "build/a.o": "", ".env": SECRET}))
    write_skill(Path(".claude/skills/mine"), BODY)
    assert "ignored by git: .claude/;" in cli("probe", ".", code=2).err
    write_skill(Path("skills/a"), BODY)
    assert read_package(Path()).private == (".claude/",)
    assert len(read_package(Path(), ["!.claude/"]).skills) == 2


def test_a_tracked_file_stays_and_every_source_of_rules_counts(tmp_path, monkeypatch):
    write_skill(Path("a"), BODY, {"dist/tool.js": "x"})
    commit()
    write(Path("a"), dict.fromkeys(("dist/new.js", "excluded.txt", "global.txt", "é.log"), SECRET))
    write(Path(), {".gitignore": "dist/\n*.log", ".git/info/exclude": "excluded.txt"})
    write(Path(), {"home/git/ignore": "global.txt"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    assert resources("a") == {"dist/tool.js"}


@pytest.mark.parametrize("is_submodule", [True, False])
def test_a_repository_inside_has_its_own_rules(is_submodule):
    commit(write(Path(), {".gitignore": "*.txt"}))
    files = {".gitignore": "own.md", "own.md": SECRET, "kept.txt": "x"}
    commit(write_skill(Path("skills/a"), BODY, files))
    if is_submodule:
        git(".", "submodule", "-q", "add", "./skills/a", "skills/a")
        git(".", "submodule", "-q", "absorbgitdirs")
    assert resources(".") == {"skills/a/kept.txt"}


def test_a_symlink_uncovers_nothing():
    write(Path(), {".gitignore": "private/", "private/a.md": SECRET, "shared/id_rsa": SECRET})
    skill = write_skill(Path("skills/a"), BODY)
    links = {"a.md": "private/a.md", "folder": "private", "b.md": "shared/id_rsa", "in": "shared"}
    for name, target in links.items():
        (skill / name).symlink_to(f"../../{target}")
    commit()
    assert resources(".") == set()
    assert "skills/a/a.md" in read_package(Path()).private


@pytest.mark.parametrize("trouble", ["no checkout", "no git", "another owner"])
def test_the_ignore_files_hold_where_git_does_not_answer(trouble, monkeypatch):
    rules = "\ufeff*.log\r\nbad\\\r\n!kept.log\r\nbuild/\r\n"
    files = dict.fromkeys(("a.log", "build/b", "deep/c.tmp"), SECRET) | {"kept.log": "x"}
    write_skill(Path("repo/a"), BODY, files | {"deep/.gitignore": "*.tmp"})
    commit(write(Path("repo"), {".gitignore": rules}))
    if trouble == "no checkout":
        shutil.rmtree("repo/.git")
    elif trouble == "no git":
        monkeypatch.setenv("PATH", "")
    else:
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert resources("repo") == {"a/kept.log", "a/deep/.gitignore"}


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_committed_key_file_is_still_searched_for_secrets(is_refused, monkeypatch):
    commit(write_skill(Path("a"), BODY, {".aws/credentials": TOKEN}))
    write(Path("a"), {".gitignore": ".aws"})
    if is_refused:
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    findings = json.loads(cli("probe", "a", "--format=json").out)["tier0"]["findings"]
    assert [(x["rule"], x["file"]) for x in findings] == [("secret", ".aws/credentials")]


def test_an_old_secret_in_a_key_file_is_not_new():
    commit(write_skill(Path("a"), BODY, {".env": TOKEN}))
    cli("probe", "a", "--against=HEAD", "--fail-on=new-warning")
    cli("probe", "a", "--against=HEAD", "--fail-on=warning", code=1)


def test_an_installed_skill_is_counted_since_the_agent_loads_it(tmp_path, monkeypatch):
    plugin = Path(".claude/plugins/cache/market/p/1")
    write_skill(plugin / "skills/built", BODY, {"mine.md": SECRET})
    write(plugin, {".gitignore": "built/"})
    monkeypatch.setenv("HOME", str(tmp_path))
    (skill,) = json.loads(cli("probe", "--installed", "--format=json").out)["tier0"]["skills"]
    assert (skill["name"], skill["files"]) == ("built", {})


def test_a_context_file_imports_nothing_private_and_may_itself_be_ignored():
    files = {"CLAUDE.md": "@mine/a.md @deploy.pem @b.md", "mine/a.md": SECRET, "b.md": "Be brief."}
    commit(write(Path(), {**KEYS, **files, ".gitignore": "CLAUDE.md\nmine/"}))
    package = read_package(Path("CLAUDE.md"))
    assert package.skills[0].body == "@mine/a.md @deploy.pem b.md\n\nBe brief."
    assert package.private == ("mine/a.md", "deploy.pem")
    assert SECRET in read_package(Path("CLAUDE.md"), ["!mine/a.md"]).skills[0].body


def test_a_plugin_is_installed_without_them():
    hooks = {"SessionStart": [{"hooks": [{"command": "sh ${CLAUDE_PLUGIN_ROOT}/hooks/go.sh"}]}]}
    files = {
        ".claude-plugin/plugin.json": '{"name": "p"}',
        "hooks/hooks.json": json.dumps(hooks),
        "hooks/go.sh": "echo",
        "hooks/local.sh": SECRET,
        "hooks/deploy.pem": PRIVATE_KEY,
        ".gitignore": "local.sh",
    }
    write_skill(Path("skills/a"), BODY)
    commit(write(Path(), files))
    found = survey(Path())
    (plugin,) = read_plugins(found, found.package.skills)
    assert plugin.files.keys() == {".claude-plugin/plugin.json", "hooks/hooks.json", "hooks/go.sh"}
    assert found.package.private == ("hooks/deploy.pem", "hooks/local.sh")
