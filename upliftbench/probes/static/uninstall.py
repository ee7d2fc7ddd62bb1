"""uninstall-clean: what stays behind after the package's scripts install and uninstall it."""

from pathlib import Path

from upliftbench.skills.listing import list_package
from upliftbench.skills.read import package_folder


def has_install_scripts(path: Path) -> bool:
    """Whether probing this package needs the sandbox."""
    files = list_package(package_folder(path)).files
    return any(name.rpartition("/")[2].startswith(("install.", "uninstall.")) for name in files)
