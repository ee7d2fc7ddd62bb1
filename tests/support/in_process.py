"""Run a command in this process, where another would add only start-up time."""

from click.testing import CliRunner

from upliftbench.cli import cli


def invoke(*args):
    """Returns stdout. An InputError or IncompleteRunError is raised, not printed."""
    result = CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
