"""Read a task's fixture."""

from collections.abc import Sequence
from pathlib import Path

from upliftbench.spec.tasks import GitFixture
from upliftbench.spec.tree import Tree
from upliftbench.workspace.trees import read_tree

LEFT_OUT = (".git", ".env", ".env.*", "!.env.example", ".uplift", "__pycache__", ".DS_Store")


def read_fixture(root: Path, fixture: str | GitFixture, exclude: Sequence[str] = ()) -> Tree:
    assert isinstance(fixture, str)
    return read_tree(root / fixture, (*LEFT_OUT, *exclude))
