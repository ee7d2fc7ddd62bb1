"""Build a skill's twin: the same shape and length, with none of what it says."""

from upliftbench.placebo.frontmatter import without_hooks
from upliftbench.placebo.leaks import require_own_wording, shared_wording
from upliftbench.placebo.twin import FileCount, Twin, build_twin, summarize

__all__ = [
    "FileCount",
    "Twin",
    "build_twin",
    "require_own_wording",
    "shared_wording",
    "summarize",
    "without_hooks",
]
