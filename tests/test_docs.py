"""The manual's links lead somewhere, and its examples work."""

import json
import re
import shlex
import shutil
from contextlib import chdir

import click
import pytest
from markdown_it import MarkdownIt

from tests.support.cli import invoke
from tests.support.needs import ROOT, program
from tests.support.stand_in import StandIn, tool
from upliftbench import probe
from upliftbench.cli import cli
from upliftbench.models.names import parse_model
from upliftbench.models.prices import listed_model, price_of, price_table

FOLDERS = ("docs", "protocol", "results", "examples", ".agents")
PAGES = [*ROOT.glob("*.md"), *(page for name in FOLDERS for page in (ROOT / name).rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, language):
    return [
        token.content for token in tokens(page) if token.type == "fence" and token.info == language
    ]


def commands(page):
    """Those of fenced and of indented blocks."""
    indented = [token.content for token in tokens(page) if token.type == "code_block"]
    for block in blocks(page, "sh") + indented:
        for line in block.replace("\\\n", " ").splitlines():
            if line.strip().startswith("upliftbench "):
                yield shlex.split(re.split(r" [>|&]", line)[0], comments=True)[1:]


def anchors(page):
    parsed = tokens(page)
    titles = (parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def every_command(command=cli, path=()):
    yield path, command
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from every_command(command.get_command(None, name), (*path, name))


@each_page
def test_links_lead_somewhere(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    for link in filter(
        None, (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    ):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


@each_page
def test_commands_and_their_flags_exist(page):
    known = dict(every_command())
    for words in commands(page):
        command = known.get(tuple(words[:2])) or known[(words[0],)]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, words


def test_every_help_has_an_example():
    assert [path for path, command in every_command() if "Example" not in command.help] == []


def generation(model):
    return int(re.search(r"\d+", model)[0])


def test_only_current_and_priced_models_are_named():
    """Current: not deprecated, and of the latest generation in its maker's price list."""
    helps = (
        f"{command.help} {[getattr(flag, 'help', '') for flag in command.params]}"
        for _, command in every_command()
    )
    files = [*PAGES, ROOT / "action.yml", *(ROOT / "upliftbench/cli/starter").iterdir()]
    text = " ".join([*helps, *(file.read_text("utf-8") for file in files)])
    named = set(re.findall(r"\b(?:gpt|claude|gemini)-[a-z-]*\d(?:[\w.-]*\w)?", text))
    assert named
    listed = [model.id for maker in price_table().providers for model in maker.models]
    for name in named:
        spec, maker = parse_model(name), name.partition("-")[0]
        assert price_of(spec) and not listed_model(spec).deprecated, name
        peers = (one for one in listed if re.match(rf"{maker}-([a-z]+-)?\d([.-]|$)", one))
        assert generation(name) == max(map(generation, peers)), name


def test_the_python_example_runs():
    (code,) = blocks(ROOT / "docs/python-api.md", "python")
    with chdir(ROOT):
        exec(code, {})


def editor(call):
    """Loads the skill if there is one, and follows its format if it gives one."""
    if "changelog:" in call.system and not call.tool_results:
        return tool("load_skill", name="changelog")
    if call.last.startswith("Wrote"):
        return "Done."
    kind = ("[fix]" if "repaired" in call.prompt else "[new]") * ("[fix]" in call.last)
    return tool(
        "write_file", path="CHANGELOG.md", content=f"## Unreleased\n- {kind} {call.prompt}\n"
    )


@pytest.mark.system
def test_two_versions_are_compared_on_a_fixture():
    program("bwrap")
    shutil.copytree(ROOT / "examples", "examples")
    (words,) = [words for words in commands(ROOT / "docs/workspaces.md") if "--variant" in words]
    with StandIn(editor) as server:
        card = json.loads(invoke(*words, "--base-url", server.url("anthropic"), "--format", "json"))
    assert (card["tier1"]["uplift_pp"], card["tier1"]["variants"]["v1"]["difference_pp"]) == (
        100,
        100,
    )


def test_our_own_skill_passes_our_probes():
    assert probe(ROOT / ".agents/skills/upliftbench").tier0.findings == ()
