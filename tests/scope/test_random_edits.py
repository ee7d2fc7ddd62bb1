"""Whatever the layout and the other edits, a gutted skill passes no gate on edits."""

import os
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, assume, event, given, settings
from hypothesis import strategies as st

from tests.support.cli import cli
from tests.support.files import about, commit, git, write
from tests.support.packages import GUTTED, body, evals, knows, tasks, taskset
from tests.support.stand_in import StandIn

pytestmark = pytest.mark.slow

HOMES = ("skills", ".claude/skills", "plugins/web/skills", ".")
EDITS = ("gut", "rename", "move", "delete", "add", "copy", "break the evals", "touch a shared file")
GATES = (
    ("--changed", "main", "--fail-on", "worse"),
    ("--changed", "main", "--fail-on", "not-shown-safe"),
    ("--against", "main", "--fail-on", "worse"),
)
layouts = st.lists(
    st.tuples(
        st.sampled_from(HOMES),
        st.sampled_from(("evals.json", "taskset.yaml", "parallel", "configured", "unnamed")),
        st.integers(1, 3),
    ),
    min_size=1,
    max_size=3,
)
edits = st.lists(st.tuples(st.sampled_from(EDITS), st.integers(0, 5)), max_size=3)


class Repository:
    def __init__(self, layout):
        self.folders, self.evals, self.gutted = {}, {}, set()
        shared, configured = {"shared/notes.txt": "One."}, []
        for number, (home, kind, count) in enumerate(layout):
            topic = f"s{number}"
            folder = self.folders[topic] = Path(home, topic)
            self.write_skill(topic)
            if kind in ("configured", "unnamed"):
                configured += tasks(topic, count, skill=topic if kind == "configured" else None)
                self.evals[topic] = Path("tasks.yaml")
            elif kind == "taskset.yaml":
                fixture = os.path.relpath("shared", folder / "evals")
                text = taskset(tasks(topic, count, fixture=fixture, tools=[]))
                self.evals[topic] = write(folder, {"evals/taskset.yaml": text}) / "evals" / kind
            else:
                place = folder / "evals" if kind == "evals.json" else Path(home, "tests", topic)
                self.evals[topic] = write(place, {"evals.json": evals(topic, count)}) / "evals.json"
        if configured:
            shared |= {"tasks.yaml": taskset(configured), "upliftbench.yaml": "taskset: tasks.yaml"}
        write(Path(), {**shared, ".gitignore": ".uplift/"})
        commit()
        git(".", "switch", "-qc", "work")

    def write_skill(self, topic):
        folder = self.folders[topic]
        text = GUTTED if topic in self.gutted else body(topic)
        head = f"---\nname: {folder.name}\ndescription: {about(folder.name)}\n---\n"
        write(folder, {"SKILL.md": head + text})

    def edit(self, kind, choice):
        if kind == "touch a shared file":
            write(Path(), {"shared/notes.txt": "Two."})
        elif kind == "add":
            topic = f"new{len(list(Path().rglob('SKILL.md')))}{choice}"
            self.folders[topic] = folder = Path(HOMES[choice % len(HOMES)], topic)
            self.write_skill(topic)
            self.evals[topic] = write(folder, {"evals.json": evals(topic)}) / "evals.json"
        elif self.folders:
            self.edit_skill(kind, sorted(self.folders)[choice % len(self.folders)], choice)

    def edit_skill(self, kind, topic, choice):
        folder = self.folders[topic]
        if kind == "gut" and not topic.startswith("new"):
            self.gutted.add(topic)
            self.write_skill(topic)
        elif kind == "delete":
            shutil.rmtree(self.folders.pop(topic))
            self.gutted.discard(topic)
        elif kind == "copy":
            copy = Path(("backup", ".agents/skills")[choice % 2], folder.name)
            shutil.copytree(folder, copy, dirs_exist_ok=True)
        elif kind == "break the evals" and self.evals[topic].exists():
            self.evals[topic].write_text("{")
        elif kind in ("rename", "move"):
            moved = Path(HOMES[choice % len(HOMES)], folder.name)
            self.folders[topic] = folder.with_name(f"{folder.name}x") if kind == "rename" else moved
            if self.folders[topic] != folder:
                self.folders[topic].parent.mkdir(parents=True, exist_ok=True)
                folder.rename(self.folders[topic])
                self.write_skill(topic)


@pytest.fixture(scope="module")
def server():
    with StandIn(knows) as running:
        yield running


def gated(server, gate):
    flags = ["--skill", ".", "--arms", "treatment", "--no-sandbox", *server.flags(), *gate]
    return cli("run", *flags, code=None)


QUICK = settings(suppress_health_check=list(HealthCheck))


@settings(QUICK, max_examples=int(os.environ.get("UPLIFT_TEST_EXAMPLES", 40)))
@given(layouts, edits, st.integers(0, 2), edits, st.booleans(), st.sampled_from(GATES))
def test_a_gutted_skill_passes_no_gate(server, layout, before, victim, after, is_committed, gate):
    with TemporaryDirectory() as folder, chdir(folder):
        repository = Repository(layout)
        topic = f"s{victim % len(layout)}"
        for kind, choice in before:
            repository.edit(kind, choice)
        if topic in repository.folders:
            repository.edit_skill("gut", topic, 0)
        for kind, choice in after:
            repository.edit(kind, choice)
        if is_committed:
            commit()
        assume(repository.gutted)
        done = gated(server, gate)
        event(f"exit {done.code}")
        assert done.code != 0, done.err
        # With no other edit, and tasks that name their skills, it must also be able to tell.
        is_plain = not (before or after) and all(kind != "unnamed" for _, kind, _ in layout)
        assert not is_plain or done.code == 1, done.err


@settings(QUICK, max_examples=20)
@given(layouts, edits, st.sampled_from(GATES))
def test_no_model_is_called_if_nothing_changed(server, layout, earlier, gate):
    with TemporaryDirectory() as folder, chdir(folder):
        repository = Repository(layout)
        for kind, choice in earlier:
            repository.edit(kind, choice)
        git(".", "branch", "-f", "main", commit())
        write(Path(), {"README.md": "Nothing that an agent meets."})
        calls, done = len(server.calls), gated(server, gate)
        assert len(server.calls) == calls
        # Only a package with no skill left, or a set that cannot be read, is an error.
        assert done.code == 0 or not repository.folders or "tasks.yaml" in done.err, done.err
