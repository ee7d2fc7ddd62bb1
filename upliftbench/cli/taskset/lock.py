"""`upliftbench taskset lock`: pin a version of a task set."""

import click


@click.command("lock")
@click.argument("path")
def command(path: str) -> None:
    """Hash the tasks, their files and their graders, so that a change needs a new version.

    \b
    Example:
      upliftbench taskset lock tasksets/release-notes
    """
    from upliftbench.tasks import find_taskset, read_taskset
    from upliftbench.tasks.lock import lock_path, write_lock

    file = find_taskset(path)
    taskset = read_taskset(file)
    if write_lock(taskset, file):
        click.echo(f"Locked {taskset.name} {taskset.version}. Commit {lock_path(file)} with it.")
    else:
        click.echo(f"{taskset.name} {taskset.version} is already locked.")
