import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.probes.static.probing import probe, rules
from tests.support.files import DESCRIPTION, about, write, write_skill
from tests.support.needs import OWN_SKILLS, ROOT, shared
from upliftbench.probes.static.rules import RULES
from upliftbench.skills.sections import prose_lines

NAME, ABOUT = "name: tags\n", f"description: {DESCRIPTION}\n"


@pytest.mark.parametrize(
    ("frontmatter", "expected"),
    [
        (NAME + ABOUT, []),
        (ABOUT, [("name-missing", 1)]),
        (NAME, [("description-missing", 1)]),
        (NAME + "description:\n", [("description-missing", 3)]),
        (NAME + "description: #1 tool\n", [("description-cut", 3), ("description-missing", 3)]),
        (NAME + ABOUT + "  and issue #4 too\n", [("description-cut", 3)]),
        (NAME + ABOUT + "# a comment # on its own line\n", []),
        (NAME + f"description: {DESCRIPTION} In C# or F#.\n", []),
        (NAME + f'description: "{DESCRIPTION} See #4."\n', []),
        (NAME + f"description: >\n  {DESCRIPTION} See #4.\n", []),
        (NAME + f"description: {DESCRIPTION} Note: see #4.\n", [("frontmatter-invalid-yaml", 3)]),
        (NAME + f"description: `git tag` {DESCRIPTION}\n", [("frontmatter-invalid-yaml", 3)]),
        (NAME + ABOUT + NAME, [("frontmatter-invalid-yaml", 4)]),
        (NAME + ABOUT + "metadata:\n\tteam: a\n", [("frontmatter-invalid-yaml", 4)]),
        (NAME + f"description: [{DESCRIPTION}]\n", [("value-type", 3)]),
        (NAME + ABOUT + "metadata: none\n", [("value-type", 4)]),
        (NAME + ABOUT + "argument-hint: [tag]\n", [("key-nonstandard", 4), ("value-type", 4)]),
        (NAME + "description: Tags.\n", [("description-short", 3)]),
        (NAME + f"description: {'标' * 1024}\n", [("description-long", 3)]),
        (NAME + f"description: {'标' * 1025}\n", [("description-too-long", 3)]),
        ("name: Tags\n" + ABOUT, [("name-folder-mismatch", 2), ("name-invalid", 2)]),
        ("name: a--b\n" + ABOUT, [("name-folder-mismatch", 2), ("name-invalid", 2)]),
        (f"name: {'a' * 65}\n" + ABOUT, [("name-folder-mismatch", 2), ("name-invalid", 2)]),
    ],
)
def test_frontmatter_findings_have_their_line(tmp_path, frontmatter, expected):
    write(tmp_path, {"tags/SKILL.md": f"---\n{frontmatter}---\n\nTag it.\n"})
    assert [(found.rule, found.line) for found in probe(tmp_path).findings] == expected


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (f"---\n{NAME}{ABOUT}\nTag it.", "frontmatter-missing"),
        ("", "frontmatter-missing"),
        (f"\n---\n{NAME}{ABOUT}---\nTag it.", "frontmatter-not-first"),
        (f"# Tags\n\n---\n{NAME}{ABOUT}---\nTag it.", "frontmatter-not-first"),
        (f"---\n{NAME}{ABOUT}---\n", "body-empty"),
        (f"---\n{NAME}{ABOUT}---\n标签".encode("gbk"), "not-utf8"),
        (f"---\n{NAME}{ABOUT}---\nTag it.".encode("utf-16-le"), "not-utf8"),
    ],
)
def test_a_damaged_file_is_reported(tmp_path, content, rule):
    assert rule in rules(write(tmp_path, {"tags/SKILL.md": content}))


def test_a_repository_may_be_cloned_under_any_name(tmp_path):
    write(tmp_path, {"SKILL.md": f"---\n{NAME}{ABOUT}---\nTag it."})
    assert rules(tmp_path) == ["name-folder-mismatch"]
    (tmp_path / ".git").mkdir()
    assert rules(tmp_path) == []


def test_a_key_outside_the_specification_is_reported_once(tmp_path):
    for name in ("a", "b"):
        write_skill(tmp_path / name, "Go.", description=f"{about(name)}\nversion: 1")
    (found,) = probe(tmp_path).findings
    assert (found.rule, found.severity) == ("key-nonstandard", "note")
    assert "`version`" in found.message


def test_two_skills_with_one_name(tmp_path):
    write_skill(tmp_path / "tags", "Tag it.")
    write(tmp_path, {"copy/SKILL.md": f"---\n{NAME}description: {DESCRIPTION} More.\n---\nOther."})
    assert "name-duplicate" in rules(tmp_path)


@pytest.mark.parametrize(
    "body",
    [
        "[a](missing.md)",
        "![a](assets/gone.png 'title')",
        "[`a`](references/Guide.md#top)",
        "[a](<references/no such.md>)",
        "[a][1]\n\n[1]: references/gone.md",
        "- item\n\n    [a](gone.md)",
        "```\ncode\n```\n[a](scripts/)",
    ],
)
def test_broken_link(tmp_path, body):
    write_skill(tmp_path / "tags", f"See guide.md.\n\n{body}", {"references/guide.md": "Go."})
    (found,) = probe(tmp_path).findings
    assert (found.rule, found.line) == ("link-broken", 8 + body.count("\n"))


@pytest.mark.parametrize(
    "body",
    [
        "[a](references/my%20guide.md#top) [b](#top) [c](./references/)",
        "[a](https://example.com/a.md) [b](mailto:a@example.com) [c](/docs/a.md)",
        "[a](url) [b]({name}.md) [c](path/to/a.md) [d](./docs/api/)",
        "`[a](gone.md)` and ``[b](`gone.md`)`` and \\[c](gone.md)",
        "````md\n```\n[a](gone.md)\n```\n````",
        "~~~\n[a](gone.md)\n~~~",
        "1. Write:\n   ```\n   [a](gone.md)\n   ```",
        "    [a](gone.md)",
        "<!--\n[a](gone.md)\n-->",
        "[a]({baseDir}/SKILL.md) [b](evals/evals.json)",
    ],
)
def test_what_is_not_a_broken_link(tmp_path, body):
    files = {"references/my guide.md": "[up](../SKILL.md) [too](SKILL.md)", "evals/evals.json": ""}
    write_skill(tmp_path / "tags", f"See my guide.md.\n\n{body}", files)
    assert rules(tmp_path) == []


@given(st.lists(st.sampled_from(["LINK", "", "```", "````", "~~~", "```sh", "    LINK", "text"])))
def test_code_blocks_are_those_of_a_markdown_parser(lines):
    text = "\n".join(line.replace("LINK", f"[a]({n}.md)") for n, line in enumerate(lines, 1))
    inline = [child for token in MarkdownIt().parse(text) for child in token.children or ()]
    expected = [token.attrs["href"] for token in inline if token.type == "link_open"]
    assert [f"{n}.md" for n, line in prose_lines(text) if "](" in line] == expected


def test_links_to_other_skills_make_one_note(tmp_path):
    for name, body in {"a": "[b](../b/SKILL.md) and [c](../c/)", "b": "Go.", "c": "Stop."}.items():
        write_skill(tmp_path / name, body, description=about(name))
    assert [(f.rule, f.severity) for f in probe(tmp_path).findings] == [
        ("link-outside-skill", "note")
    ]


@pytest.mark.parametrize(
    ("body", "files", "unused"),
    [
        ("Read references/a.md.", {"references/b.md": "Go."}, ["references/b.md"]),
        ("Read **a.md**, then stop.", {}, []),
        ("请阅读references/a.md。", {}, []),
        ("All is in `references/`.", {}, []),
        ("Read references/<topic>.md", {}, []),
        ("Read `references/*.md`", {}, []),
        ("Apply `a`.", {}, []),
        ("Read b.md", {"b.md": "Then references/a.md"}, []),
        ("Run tool.py", {"tool.py": "open('references/a.md')"}, []),
        ("Read a.md", {"README.md": "Hi", "LICENSE.txt": "MIT", "tool.py": "pass"}, []),
        ("Read a.md", {"b.md": "This is b.md"}, ["b.md"]),
        ("Make a plan.", {}, ["references/a.md"]),
        ("Read a.md", {f"old/{n}.md": "Go." for n in range(9)}, ["old/0.md"]),
    ],
)
def test_unused_references(tmp_path, body, files, unused):
    write_skill(tmp_path / "tags", body, {"references/a.md": "Go.", **files})
    assert [found.file for found in probe(tmp_path / "tags").findings] == unused


def test_a_long_body_is_a_monolith_until_it_defers_something(tmp_path):
    body = "word " * 6_000
    write_skill(tmp_path / "tags", body, {"LICENSE.txt": "MIT"})
    assert rules(tmp_path) == ["monolith"]
    write_skill(tmp_path / "tags", body + "more.md", {"more.md": "Go."})
    assert rules(tmp_path) == ["body-long"]


def test_symlinks_are_reported_and_never_followed_out(tmp_path):
    skill = write_skill(tmp_path / "package" / "tags", "[a](secret.md) [b](out/secret.md)")
    write(tmp_path, {"secret.md": "word " * 100})
    for name, target in {"secret.md": "../../secret.md", "out": tmp_path, "gone": "x"}.items():
        (skill / name).symlink_to(target)
    static = probe(skill)
    assert static.totals.resources == 0
    assert [(found.file, found.rule) for found in static.findings] == [
        ("gone", "symlink-broken"),
        ("out", "symlink-outside"),
        ("secret.md", "symlink-outside"),
    ]


def test_a_manifest_that_is_not_json(tmp_path):
    write_skill(tmp_path / "skills" / "tags", "Tag it.")
    write(tmp_path, {".claude-plugin/plugin.json": '{\n"name": "a",\n}'})
    assert rules(tmp_path) == ["manifest-invalid"]


@pytest.mark.parametrize("folder", OWN_SKILLS, ids=lambda folder: folder.name)
def test_our_own_skills_have_no_warnings(folder):
    assert not probe(folder).fails("warning")


def test_healthy_public_packages_have_no_warnings():
    static = probe(shared("samples/skills"))
    assert len(static.skills) == 6
    assert not [found for found in static.findings if found.severity == "error"]
    assert not probe(next(shared("samples/skills").glob("*obsidian*"))).fails("warning")


def test_every_rule_is_documented_with_its_severity():
    manual = (ROOT / "docs" / "static-probes.md").read_text(encoding="utf-8")
    assert [rule for rule in RULES if f"| `{rule}` | {RULES[rule]} |" not in manual] == []
