"""Import the package with every sentence of ours in capitals, as if somebody had reworded it.

Text that code looks for is left alone, so any code that reads a message of ours breaks.
"""

import ast
import re
import sys
import tomllib
from importlib import import_module
from importlib.machinery import PathFinder, SourceFileLoader
from types import SimpleNamespace

# These hold what a model reads, what other programs print, or what earlier releases stored.
NOT_MESSAGES = (
    *("placebo", "harnesses.prompts", "harnesses.builtin", "graders.judges"),
    *("store.migrations", "store.old_formats"),
)
FOR_OTHERS = {"FINAL", "INVITATION", "TIME_IS_UP", "COUNTERPART_ROLE", "_FILE_LIMIT"}
LOOKS_FOR = {
    *("compile", "search", "match", "fullmatch", "findall", "finditer", "sub", "split"),
    *("startswith", "endswith", "removeprefix", "removesuffix", "partition", "replace"),
}
_WORD_BY_A_SPACE = re.compile(r"[a-z]{2} | [a-z]{2}")
_SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|WHERE|FROM|AND|SET|PRAGMA|JOIN|ORDER|CREATE)\b")


def shout(text):
    """Blanks such as {name} stay as they are."""
    return re.sub(r"\{[^}]*\}|[^{]+", lambda x: x[0] if x[0][0] == "{" else x[0].upper(), text)


class _Reword(ast.NodeTransformer):
    def visit_Constant(self, node):
        text = node.value
        if isinstance(text, str) and _WORD_BY_A_SPACE.search(text) and not _SQL.search(text):
            node.value = shout(text)
        return node

    def visit_Compare(self, node):
        return node

    def visit_AnnAssign(self, node):
        node.value = node.value and self.visit(node.value)
        return node

    def visit_Call(self, node):
        return node if getattr(node.func, "attr", "") in LOOKS_FOR else self.generic_visit(node)

    def visit_Assign(self, node):
        return (
            node if getattr(node.targets[0], "id", "") in FOR_OTHERS else self.generic_visit(node)
        )


class _Loader(SourceFileLoader):
    def get_code(self, name):
        tree = _Reword().visit(ast.parse(self.get_data(self.path)))
        return compile(tree, self.path, "exec")


class _Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        package, _, module = name.partition(".")
        if package != "upliftbench" or not module or module.startswith(NOT_MESSAGES):
            return None
        if spec := PathFinder.find_spec(name, path):
            spec.loader = _Loader(name, spec.origin)
        return spec


def _shouted(value):
    if isinstance(value, dict):
        return {key: _shouted(item) for key, item in value.items()}
    return shout(value)


def reword():
    """Call it before the package is imported. The labels are reworded too."""
    assert "upliftbench" not in sys.modules
    sys.meta_path.insert(0, _Finder)
    labels = import_module("upliftbench.render.labels")
    labels.tomllib = SimpleNamespace(loads=lambda text: _shouted(tomllib.loads(text)))
