import pytest

from tests.github.repository import Repository
from tests.github.stand_in import GitHub
from tests.support.needs import program


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


@pytest.fixture
def repo(tmp_path):
    program("git")
    return Repository(tmp_path)
