import pytest

from tests.support.cli import cli, refusal
from tests.support.files import write, write_skill

BODY = "# Releases\n\nTag a release only after its changelog is merged. See `notes.md`."


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_out_becomes_the_twins_folder(tmp_path):
    files = {"notes.md": BODY, "logo.png": b"\0\xff", "draft.md": BODY, "evals/evals.json": "{}"}
    skill = write_skill(tmp_path / "releases", BODY, files)
    printed = cli("placebo", skill, "--out", "twin", "--exclude", "draft.md").out
    assert contents(tmp_path / "twin").keys() == {"SKILL.md", "notes.md"}
    for words in ("notes.md", "left out: logo.png", "Matched", "o200k_base"):
        assert words in printed


@pytest.mark.slow
def test_the_seed_alone_decides_the_bytes(tmp_path):
    skill = write_skill(tmp_path / "releases", BODY * 20)
    for out, hashing in [("a", "1"), ("b", "2")]:
        env = {"PYTHONHASHSEED": hashing}
        cli("placebo", skill, "--out", out, "--seed", 0, env=env, process=True)
    cli("placebo", skill, "--out", "c", "--seed", 1)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_each_skill_of_a_package_gets_a_twin(tmp_path):
    for name in ("tags", "notes"):
        write_skill(tmp_path / "package/skills" / name, f"{BODY} {name}")
    cli("placebo", "package", "--out", "twins")
    assert contents(tmp_path / "twins").keys() == {"tags/SKILL.md", "notes/SKILL.md"}


def test_nothing_is_overwritten_and_the_skill_gains_no_files(tmp_path):
    skill = write_skill(tmp_path / "releases", BODY)
    write(tmp_path, {"full/keep.txt": "mine"})
    before = contents(tmp_path)
    for out in (skill, "full", "full/keep.txt"):
        assert "new or empty folder" in refusal("placebo", skill, "--out", out)
    assert "inside the skill" in refusal("placebo", skill, "--out", skill / "twin")
    assert contents(tmp_path) == before


def test_frontmatter_that_is_not_closed_is_refused_and_no_twin_is_written(tmp_path):
    write_skill(tmp_path / "package/skills/a", BODY)
    text = f"---\nname: b\ndescription: Names releases.\n\n{BODY}\n\n---\n\nThe end.\n"
    write(tmp_path, {"package/skills/b/SKILL.md": text})
    assert "close the frontmatter" in cli("placebo", "package", "--out", "twins", code=2).err
    assert not (tmp_path / "twins").exists()
