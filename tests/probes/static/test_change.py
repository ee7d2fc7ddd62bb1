import shutil

import pytest

from tests.probes.static.probing import probe
from tests.support.files import about, commit, git, write, write_skill
from tests.support.needs import program
from upliftbench.probes.tier0 import StaticOptions, static_card
from upliftbench.skills.read import read_package
from upliftbench.skills.revision import survey_at
from upliftbench.spec.errors import InputError


@pytest.fixture
def repo(tmp_path):
    write_skill(tmp_path / "repo" / "skills" / "tags", "See [a](gone.md)")
    commit(tmp_path / "repo")
    return tmp_path / "repo"


def test_tokens_added_and_findings_new_and_fixed(repo):
    before = probe(repo).totals.activation
    write_skill(repo / "skills" / "tags", "hello world", {"a.md": "one two"})
    change = probe(repo, against="main").change
    assert dict(change.tokens) == {"catalog": 0, "activation": 2 - before, "resources": 2}
    assert [found.rule for found in change.new_findings] == ["reference-unused"]
    assert [found.rule for found in change.fixed_findings] == ["link-broken"]


def test_a_finding_is_not_new_when_its_line_figures_or_folder_move(repo):
    shutil.rmtree(repo / "skills")
    write_skill(repo / "lib" / "tags", "First this.\n\nSee [a](gone.md)")
    static = probe(repo, against="HEAD", budget=1)
    assert len(static.findings) == 2
    assert static.change.new_findings == static.change.fixed_findings == ()
    (skill,) = static.change.skills
    assert skill.before and skill.after


def test_a_finding_about_the_whole_package_is_not_new_when_it_spreads(repo):
    for name in "cba":
        commit(repo)
        write_skill(repo / name, "Tag it. " * 50, description=f"{about(name)}\nversion: 1")
    static = probe(repo, against="HEAD")
    assert {"key-nonstandard", "duplicate-content"} <= {found.rule for found in static.findings}
    assert static.change.new_findings == static.change.fixed_findings == ()


def test_a_folder_missing_at_the_base_is_all_new(repo):
    static = probe(write_skill(repo / "skills" / "notes", "Go."), against="HEAD")
    assert static.change.tokens == static.totals
    assert static.change.skills[0].before is None


@pytest.mark.parametrize("path", [".", "skills/tags", "skills/tags/SKILL.md"])
def test_the_last_skill_may_be_deleted(repo, path):
    shutil.rmtree(repo / "skills")
    (skill,) = probe(repo / path, against="HEAD").change.skills
    assert (skill.name, skill.after) == ("tags", None)


def test_a_folder_that_never_existed_is_refused(repo):
    with pytest.raises(InputError, match="no skill found"):
        probe(repo / "typo", against="HEAD")


@pytest.mark.parametrize("path", [".", "skills", "skills/tags"])
def test_git_and_the_disk_give_the_same_reading(repo, path):
    skill = repo / "skills" / "tags"
    write(repo, {".gitignore": "build/", "shared/é b.md": "one", "node_modules/a/SKILL.md": "x"})
    write(skill, {"evals/evals.json": "[]", "drafts/a.md": "one", "中文.md": "one"})
    write(repo, {".gitattributes": "*.md export-ignore"})
    links = {"in": "../../shared", "out": "../../../..", "abs": "/no/such", "loop": "loop"}
    for name, target in {**links, "via.md": "in/é b.md"}.items():
        (skill / name).symlink_to(target)
    commit(repo)
    write_skill(repo / "build" / "ignored", "Go.")
    change = probe(repo / path, against="HEAD", exclude=["drafts/"]).change
    assert (change.skills, change.new_findings, change.fixed_findings) == ((), (), ())


def test_a_shallow_clone(repo, tmp_path):
    first = git(repo, "rev-parse", "HEAD")
    commit(write_skill(repo / "skills" / "notes", "Go.").parents[1])
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "clone")
    clone = tmp_path / "clone"
    with pytest.raises(InputError, match=r"shallow.*fetch"):
        probe(clone, against=first)
    git(clone, "fetch", "-q", "--depth=1", "origin", first)
    assert [skill.name for skill in probe(clone, against=first).change.skills] == ["notes"]
    git(clone, "branch", "-qm", "work")
    assert probe(clone, against="main").change.skills == ()


@pytest.mark.parametrize("ref", ["typo", "--output=x"])
def test_an_unknown_revision_is_refused(repo, ref):
    with pytest.raises(InputError, match="no such revision"):
        probe(repo, against=ref)


def test_a_folder_outside_git_is_refused(tmp_path):
    program("git")
    with pytest.raises(InputError, match="not a git repository"):
        probe(write_skill(tmp_path / "tags", "Go."), against="HEAD")


def test_a_package_as_it_was(repo):
    digest = read_package(repo).digest
    write_skill(repo / "skills" / "tags", "Changed.")
    with survey_at(repo, "HEAD") as earlier:
        assert earlier.package.digest == digest
    with survey_at(write_skill(repo / "new", "Go."), "HEAD") as earlier:
        assert not earlier.package.skills


def test_the_commit_is_given_only_for_its_own_files(repo):
    git(repo, "remote", "add", "origin", "https://me:dummy@example.com/team/skills.git")
    write(repo, {".gitignore": "local.md"})
    head = commit(repo)
    write(repo, {"results/card.json": "{}"})
    package = static_card(repo).package
    assert (package.repository, package.commit) == ("https://example.com/team/skills", head)
    write(repo, {"skills/tags/local.md": "Not in git."})
    assert static_card(repo).package.commit == head
    assert static_card(repo, StaticOptions(exclude=["!local.md"])).package.commit is None
    (repo / "skills/tags/local.md").unlink()
    write_skill(repo / "skills" / "tags", "Changed.")
    assert static_card(repo).package.commit is None
