"""For the Action: exit 0 if the package at the given path has install scripts."""

import sys
from pathlib import Path

from upliftbench.probes.static.uninstall import has_install_scripts
from upliftbench.spec.errors import InputError

if __name__ == "__main__":
    try:
        sys.exit(0 if has_install_scripts(Path(sys.argv[1])) else 1)
    except (InputError, OSError):
        sys.exit(1)  # pr-comment comes next, and says what is wrong.
