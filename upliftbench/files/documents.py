"""Read the YAML and JSON that users write, keeping line numbers for error messages."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from upliftbench.spec.errors import InputError

MAX_DOCUMENT_BYTES = 20_000_000
MAX_YAML_DEPTH = 40
MAX_YAML_VALUES = 1_000_000

Location = Sequence[str | int]
M = TypeVar("M", bound=BaseModel)


class YamlLimitError(Exception):
    """The YAML is past a stated limit. The message says which."""


def read_text(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    if path.stat().st_size > max_bytes:
        raise InputError.at(path, None, f"over the limit of {max_bytes // 10**6} MB; split it")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError.at(path, line, "this is not UTF-8 text; save the file as UTF-8") from None


def check_yaml_limits(text: str) -> None:
    """Refuse deep nesting, and aliases that multiply, before anything is built from them."""
    open_collections: list[tuple[str | None, int]] = []
    sizes: dict[str, int] = {}
    values = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            sizes[event.anchor or ""] = MAX_YAML_VALUES + 1  # an alias inside itself never ends
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor or ""] = values - start
        values += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_collections) > MAX_YAML_DEPTH:
            raise YamlLimitError(f"YAML nested over {MAX_YAML_DEPTH} levels deep; flatten it")
        if values > MAX_YAML_VALUES:
            raise YamlLimitError(f"YAML expands to over {MAX_YAML_VALUES:,} values; cut aliases")


class _AsTyped(SafeConstructor):
    """Keeps scalars as typed. YAML alone would turn the answer 1.10 into 1.1, and 007 into 7."""


for _tag in ("int", "float", "bool", "timestamp", "value"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsTyped.construct_scalar)


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    data: Any

    @cached_property
    def _root(self) -> nodes.Node | None:
        try:
            root: nodes.Node = YAML(typ="safe", pure=True).compose(self.text.expandtabs())
        except YAMLError:
            return None
        return root

    def line_of(self, location: Location) -> int | None:
        """The line of the deepest part of `location` that the file has."""
        node = self._root
        if node is None:
            return None
        line: int = node.start_mark.line
        for step in location:
            if isinstance(node, nodes.MappingNode):
                for key, value in node.value:
                    if key.value == step:
                        line, node = key.start_mark.line, value
                        break
            elif isinstance(node, nodes.SequenceNode) and step in range(len(node.value)):
                node = node.value[step]
                line = node.start_mark.line
        return line + 1

    def error(self, location: Location, message: str) -> InputError:
        return InputError.at(self.path, self.line_of(location), message)

    def validate(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            problem = first_problem(error)
            raise self.error(problem["loc"], describe(problem, model)) from None


def first_problem(error: ValidationError) -> ErrorDetails:
    # A misspelt key is also a missing one; the misspelling is the cause.
    return min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")


def describe(problem: ErrorDetails, model: type[BaseModel]) -> str:
    key = next((step for step in reversed(problem["loc"]) if isinstance(step, str)), None)
    if problem["type"] == "missing":
        return f'"{key}" is missing; add it'
    if problem["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        parts = (schema, *schema.get("$defs", {}).values())
        known = {name for part in parts for name in part.get("properties", ())} - {key}
        close = difflib.get_close_matches(str(key).lower(), known, n=1)
        return f'unknown key "{key}"; ' + (f'did you mean "{close[0]}"?' if close else "remove it")
    given = problem["input"]
    is_blank = isinstance(given, str) and not given.strip()
    if key and (given is None or is_blank):
        is_item = isinstance(problem["loc"][-1], int) and problem["loc"][-1] > 0
        what = f"an item of {key}" if is_item else key
        return f"{what} is empty; fill it in, or remove it"
    if problem["type"] == "value_error":
        return problem["msg"].removeprefix("Value error, ")
    message = problem["msg"]
    if problem["type"] in ("model_type", "model_attributes_type", "dict_type"):
        message = "expected keys and values here, such as `key: value`"
    return f"{key}: {message}" if key else message


def read_document(path: Path) -> Document:
    """Read JSON or YAML, by the file's suffix. YAML's scalars arrive as text, or None."""
    document = _parse(path, read_text(path))
    if re.search(r"\\u(0000)?d[89a-f]", document.text, re.IGNORECASE):
        try:
            json.dumps(document.data, ensure_ascii=False, skipkeys=True, default=str).encode()
        except UnicodeEncodeError:
            fix = "type the character itself, or remove it"
            raise InputError.at(path, None, f"a \\ud… escape is half a character; {fix}") from None
    return document


def _parse(path: Path, text: str) -> Document:
    def each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
            raise InputError.at(path, None, f'an object has the key "{key}" twice; keep one')
        return mapping

    if path.suffix.lower() == ".json":
        try:
            return Document(path, text, json.loads(text, object_pairs_hook=each_key_once))
        except json.JSONDecodeError as error:
            problem = f"invalid JSON: {error.msg}; {_json_fix(text, error.pos)}"
            raise InputError.at(path, error.lineno, problem) from None
        except (RecursionError, ValueError):
            raise InputError.at(path, None, "JSON too deeply nested or too large") from None
    return parse_yaml(path, text)


def _json_fix(text: str, position: int) -> str:
    before, after = text[:position].rstrip(), text[position:]
    if not text.strip():
        return "the file is empty"
    if after.startswith("```"):
        return "remove the ``` lines around it"
    if after.startswith(("//", "/*", "#")):
        return "remove the comment"
    if re.match(r",\s*[]}]", before[-1:] + after) or re.match(r",\s*[]}]", after):
        return "remove the comma after the last item"
    return "check the quotes, commas and brackets"


def _yaml_fix(text: str, line: int, problem: str) -> str:
    if "duplicate key" in problem:
        return "keep one, or start a list's next item with a dash"
    if "escape" in problem:
        return "put text that holds a backslash in single quotes"
    nearby = text.split("\n")[max(line - 2, 0) : line]
    if any(row.startswith("```") for row in nearby):
        return "remove the ``` lines around it"
    if re.search(r"^[ -]*(\w+:)?\xa0", text, re.MULTILINE):
        return "replace the file's no-break spaces with plain ones"
    return "indent with spaces, and quote text that holds a colon, a # or brackets"


def parse_yaml(path: Path, text: str) -> Document:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _AsTyped
    try:
        check_yaml_limits(text)
        documents = [document for document in yaml.load_all(text) if document is not None]
    except YamlLimitError as error:
        raise InputError.at(path, None, str(error)) from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        fix = _yaml_fix(text, line or 1, error.problem or "")
        raise InputError.at(path, line, f"invalid YAML: {error.problem}; {fix}") from None
    except (YAMLError, TypeError, ValueError, OverflowError) as error:
        raise InputError.at(path, None, f"invalid YAML: {error}") from None
    if len(documents) > 1:
        raise InputError.at(path, None, "holds several YAML documents; remove the `---` between")
    return Document(path, text, documents[0] if documents else None)
