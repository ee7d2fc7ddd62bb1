import json
import os

import pytest

from tests.support.files import write, write_skill
from upliftbench.skills import listing
from upliftbench.skills.git import public_url
from upliftbench.skills.read import read_package, survey
from upliftbench.spec.errors import InputError


def paths(root):
    return [skill.path for skill in read_package(root).skills]


def test_copies_translations_and_examples_are_set_aside(tmp_path):
    write_skill(tmp_path / "skills/tags", "Tag it.")
    write_skill(tmp_path / ".cursor/skills/tags", "Tag it, as of old.", description="Older.")
    write_skill(tmp_path / "docs/zh-CN/skills/tags", "打标签。", description="标签。")
    write_skill(tmp_path / "skills/tags/references/sample", "Steps.")
    write_skill(tmp_path / "tests/fixtures/bad", "Steps.")
    write_skill(tmp_path / "node_modules/other", "Steps.")
    write_skill(tmp_path / ".claude/skills/own", "Steps.")
    assert paths(tmp_path) == [".claude/skills/own", "skills/tags"]
    assert survey(tmp_path).set_aside == {
        ".cursor/skills/tags/SKILL.md": "mirror",
        "docs/zh-CN/skills/tags/SKILL.md": "translation",
        "skills/tags/references/sample/SKILL.md": "example",
        "tests/fixtures/bad/SKILL.md": "example",
    }


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        ({}, ["skills/a", "skills/new/b", "skills/old/c"]),
        ({"skills": ["./skills/new/b"]}, ["skills/a", "skills/new/b", "skills/old/c"]),
        ({"skills": "./extra"}, ["extra/d", "skills/a", "skills/new/b", "skills/old/c"]),
    ],
)
def test_a_manifest_adds_skills_and_hides_none_that_an_installer_finds(tmp_path, plugin, expected):
    for folder in ("skills/a", "skills/new/b", "skills/old/c", "extra/d"):
        write_skill(tmp_path / folder, folder)
    write(tmp_path, {".claude-plugin/plugin.json": json.dumps({"name": "kit", **plugin})})
    assert (read_package(tmp_path).name, paths(tmp_path)) == ("kit", expected)


def test_two_plugins_may_share_a_skill_name(tmp_path):
    for plugin in "ab":
        write_skill(tmp_path / plugin / "skills/tags", plugin, description=f"For {plugin}.")
    market = {"plugins": [{"name": name, "source": f"./{name}"} for name in "ab"]}
    write(tmp_path, {".claude-plugin/marketplace.json": json.dumps(market)})
    assert paths(tmp_path) == ["a/skills/tags", "b/skills/tags"]


def test_evaluations_secrets_and_exclusions_are_hidden(tmp_path):
    hidden = [".env", ".netrc", "evals/evals.json", "notes.txt", "set/a.txt", "set/taskset.yaml"]
    shown = [".env.example", "references/tests/a.md"]
    write_skill(tmp_path / "tags", "Go.", dict.fromkeys(hidden + shown, "x"))
    (skill,) = read_package(tmp_path, exclude=["/notes.txt"]).skills
    assert (sorted(skill.resources), sorted(skill.hidden)) == (shown, hidden)


def test_symlinks_are_followed_only_within_the_package(tmp_path):
    skill = write_skill(tmp_path / "p/tags", "Go.", {"evals/key.md": "answer"})
    write(tmp_path, {"p/common.md": "shared", "secret.md": "secret"})
    targets = {"a.md": "../common.md", "b.md": "../../secret.md", "c.md": "evals/key.md"}
    for name, target in targets.items():
        (skill / name).symlink_to(target)
    (tmp_path / "p/other").symlink_to(write_skill(tmp_path / "other", "Outside."))
    os.mkfifo(skill / "pipe.md")
    (read,) = read_package(tmp_path / "p").skills
    assert {name: file.data for name, file in read.resources.items()} == {"a.md": b"shared"}


def test_a_skill_file_that_links_out_is_not_read(tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/SKILL.md").symlink_to(write_skill(tmp_path / "other", "Go.") / "SKILL.md")
    with pytest.raises(InputError, match="not followed"):
        read_package(tmp_path / "p")


@pytest.mark.parametrize(("name", "megabytes"), [("SKILL.md", 10), ("data.csv", 50)])
def test_a_huge_file_is_refused(tmp_path, name, megabytes):
    os.truncate(write_skill(tmp_path / "tags", "Go.", {"data.csv": ""}) / name, 10**11)
    with pytest.raises(InputError, match=f"tags/{name}: over the limit of {megabytes} MB"):
        read_package(tmp_path)


def test_too_much_in_all_is_refused(tmp_path):
    for n in range(7):
        os.truncate(write_skill(tmp_path / f"s{n}", "Go.", {"a.csv": ""}) / "a.csv", 45 * 10**6)
    with pytest.raises(InputError, match="limit of 300 MB"):
        read_package(tmp_path)


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FILES", 5)
    write_skill(tmp_path / "tags", "Go.", {f"{n}.md": "" for n in range(5)})
    with pytest.raises(InputError, match="limit of 5 files"):
        read_package(tmp_path)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("frontmatter", "message"),
    [
        (LAUGHS, "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 20_000, "levels deep"),
        ("a:\n" + "- " * 50, "levels deep"),
        ("a: " + "x" * 50_000, "50,000 characters"),
    ],
    ids=["laughs", "cycle", "brackets", "dashes", "long"],
)
def test_yaml_past_the_limits_is_refused(tmp_path, frontmatter, message):
    write(tmp_path, {"tags/SKILL.md": f"---\n{frontmatter}\n---\n"})
    with pytest.raises(InputError, match=f"tags/SKILL.md:1: .*{message}"):
        read_package(tmp_path)


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://me:dummy@example.com/a/b.git?token=dummy", "https://example.com/a/b"),
        ("git@example.com:a/b.git", "https://example.com/a/b"),
        ("ssh://git@example.com:2222/a/b/", "https://example.com/a/b"),
        ("https://me.x:12/dummy@example.com/a/b", None),
        *((local, None) for local in ("", "/home/me/b", "../b", "file:///b", "C:\\b", "nas:b")),
    ],
)
def test_a_remote_is_published_without_credentials_or_local_paths(remote, url):
    assert public_url(remote) == url


def test_a_context_file_imports_no_file_of_secrets(tmp_path):
    files = {"AGENTS.md": "See @.env, @keys and @a.md", ".env": "KEY=dummy", "a.md": "Be brief."}
    (write(tmp_path, files) / "keys").symlink_to(".env")
    (context,) = read_package(tmp_path / "AGENTS.md").skills
    assert context.body == "See @.env, @keys and a.md\n\nBe brief."
