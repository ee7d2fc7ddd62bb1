"""Read task sets."""

from upliftbench.tasks.read import find_taskset, load_taskset, parse_taskset, read_taskset

__all__ = ["find_taskset", "load_taskset", "parse_taskset", "read_taskset"]
