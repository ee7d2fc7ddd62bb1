"""A folder as it was at a git revision."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upliftbench.skills.read import package_folder
from upliftbench.spec.tasks import GitFixture
from upliftbench.workspace.fixtures import read_fixture
from upliftbench.workspace.scratch import scratch_folder


@contextmanager
def at_revision(path: Path, ref: str) -> Iterator[Path | None]:
    """None when the folder did not exist then."""
    folder = package_folder(path).resolve()
    tree = read_fixture(folder, GitFixture(git=".", commit=ref))
    with scratch_folder({folder.name: tree}) as scratch:
        yield scratch / folder.name if tree else None
