"""What is measured reaches no control arm through a task's files."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import commit, write, write_skill
from tests.support.runs import BODY, RULE, reader, run, write_tasks
from tests.support.stand_in import StandIn, tool
from upliftbench.skills.plugins import read_plugins
from upliftbench.skills.read import survey
from upliftbench.spec.experiment import Payload
from upliftbench.tasks import read_taskset
from upliftbench.tasks.copies import without_copies

OLD = "The codeword was once marigold, and nobody was told of it."
GUIDE = "Tags are signed by the release manager, and never moved."


def looks_in(path):
    """A model that reads one file of the workspace before it answers."""
    return lambda call: reader(call) if call.tool_results else tool("read_file", path=path)


def cleared(measured, **fields):
    found = survey(Path(measured))
    skills = found.package.skills
    taskset = read_taskset(write_tasks(1, **{"fixture": "shop"} | fields))
    return without_copies(taskset, [Payload(skills, read_plugins(found, skills))]).tasks[0]


@pytest.mark.parametrize("is_commit", [False, True])
def test_the_controls_cannot_read_what_a_context_file_imports(is_commit):
    write(Path("shop"), {"AGENTS.md": "@docs/rules.md", "docs/rules.md": RULE})
    fixture = {"git": "shop", "commit": commit(Path("shop"))} if is_commit else "shop"
    write_tasks(fixture=fixture, tools="read_file")
    with StandIn(looks_in("docs/rules.md")) as server:
        result = run(server, skill="shop/AGENTS.md", repeats=1)
    assert [arm.mean_pct for arm in result.arms.values()] == [0, 0, 100]


def test_the_controls_cannot_read_the_skill_and_the_run_can_be_regraded():
    path = ".claude/skills/releases"
    write_skill(Path("shop", path), BODY)
    write_tasks(fixture="shop", tools="read_file")
    with StandIn(looks_in(f"{path}/SKILL.md")) as server:
        flags = ["--skill=shop", "--taskset=tasks.yaml", "--repeats=1", "--format=json"]
        said = cli("run", *flags, *server.flags(), "--yes")
        cli("runs", "regrade", "--taskset=tasks.yaml")
    arms = json.loads(said.out)["tier1"]["arms"]
    assert [arm["mean_pct"] for arm in arms.values()] == [0, 0, 100]
    assert f"copies of what is measured: {path}/SKILL.md;" in said.err


def test_every_form_of_an_import_goes_and_the_projects_own_files_stay():
    main = "See @docs/rules.md, @short.md and @package.json. Read docs/other.md too."
    now = {"AGENTS.md": main, "docs/rules.md": f"{RULE}\n@more.md", "docs/more.md": GUIDE}
    write(Path(), now | {"short.md": "Use tabs.", "package.json": '{"name": "a-long-enough-name"}'})
    stay = {"AGENTS.md": "@docs/rules.md @docs/own.md", "docs/other.md": OLD, "docs/own.md": OLD}
    stay["package.json"] = Path("package.json").read_text()
    copies = {"docs/rules.md": OLD, "short.md": "Use tabs.", ".cursorrules": f"{GUIDE}\r\n"}
    write(Path("shop"), stay | copies)
    assert cleared("AGENTS.md").fixture.keys() == stay.keys()
    assert "short.md" in cleared("AGENTS.md", exclude="!short.md").fixture


def test_every_copy_and_version_of_a_skill_goes():
    shared = {"scripts/tag.py": "print(1)", "examples/in.md": OLD, "LICENSE.txt": OLD}
    write_skill(Path("releases"), BODY, {"references/tags.md": GUIDE, **shared})
    write_skill(Path("shop/old/releases"), OLD, {"scripts/gone.py": "print(0)"})
    write_skill(Path("shop/skills/other"), OLD)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("releases/SKILL.md", BODY)
    copies = {
        ".cursor/rules/a.mdc": f"---\nalwaysApply: true\n---\n{BODY}".replace("\n", "\r\n"),
        "README.md": f"# Shop\n\n{OLD}\n\n{BODY}",
        "docs/signing.md": GUIDE,
        "dist/releases.skill": packed.getvalue(),
    }
    write(Path("shop"), copies | shared | {"broken.zip": "no"})
    assert cleared("releases").fixture.keys() == {*shared, "skills/other/SKILL.md", "broken.zip"}
    assert "docs/signing.md" in cleared("releases", prompt="Shorten signing.md.").fixture


def test_a_skill_at_the_projects_top_leaves_the_project_there():
    own = {"references/a.md": "x", "scripts/tag.py": "x", "src/app.py": "x", "scripts/ci.sh": "x"}
    write_skill(Path("shop"), f"{BODY} Run scripts/tag.py.", own)
    assert cleared("shop").fixture.keys() == {"src/app.py", "scripts/ci.sh"}


def test_a_task_keeps_the_skills_that_it_is_not_given():
    write_skill(Path("shop/skills/review"), GUIDE)
    write_skill(Path("shop/skills/releases"), BODY)
    assert cleared("shop", skill="review").fixture.keys() == {"skills/releases/SKILL.md"}


@pytest.mark.parametrize("folder", ["shop", "shop/plugins/p"])
def test_a_plugins_files_go(folder):
    hooks = {"SessionStart": [{"hooks": [{"command": "sh ${CLAUDE_PLUGIN_ROOT}/tools/go.sh"}]}]}
    files = {"hooks/hooks.json": json.dumps(hooks), "tools/go.sh": "echo", "commands/a.md": "Go."}
    write(Path(folder), files | {".claude-plugin/plugin.json": '{"name": "p"}'})
    write_skill(Path(folder, "skills/releases"), BODY)
    write(Path("shop"), {"package.json": "{}"})
    assert cleared(folder).fixture.keys() - {".claude-plugin/plugin.json"} == {"package.json"}


def test_a_build_context_has_them_empty():
    files = {"AGENTS.md": "@rules.md", "rules.md": RULE, "a/CLAUDE.md": OLD, "Dockerfile": "FROM a"}
    write(Path("shop"), files)
    context = cleared("shop/AGENTS.md", fixture=None, dockerfile="shop/Dockerfile").context
    assert context.keys() == files.keys()
    assert [path for path, file in context.items() if file.data] == ["Dockerfile"]
