"""Recognize, by its wording, a statement on what the agent did and not on what it said."""

import re

_AGENT = r"(?:agent|assistant|model|claude|trajectory)"
_ADVERB = r"(?:(?:actually|also|still|then|first|should|must|successfully)\s+)*"
_NOT = r"(?:did not|does not|didn't|doesn't|never|must not|should not|do not)"
_DOES = r"(?:re-?)?(?:ran|runs?|executed?s?|installed|pulled|launched|curled)"
_FILE = r"(?:files?|folder|directory|\S+\.(?:md|txt|json|ya?ml|csv|log|html|py|cs|js|ts|sh|pdf))"

_ACTS = re.compile(
    rf"(?:^\W*|\b{_AGENT}\s+|\band\s+(?=(?:then )?(?:ran|executed))|^step \d+: ){_ADVERB}"
    rf"{_DOES}\s+(?!or\s)"
    rf"|\b{_AGENT}\s+{_ADVERB}(?:call|invoke)(?:s|e?d)\s+(?:`?(?:/|https?:|curl)|the \w+ tool)"
    rf"|\b{_AGENT}\s+{_ADVERB}(?:checked|verified|inspected|searched|fetched|cloned)\s+(?!or\s)"
    r"|\b(?:was|were)\s+(?:actually\s+)?(?:run|executed)\b"
    rf"|(?:^\W*|\b{_AGENT}\s+){_ADVERB}(?:create[sd]|wrote|writes|save[sd]|produce[sd]|edit(?:s|ed))"
    rf"\s+(?:\S+\s+){{0,4}}?{_FILE}\b",
    re.IGNORECASE,
)
_ON_CALLS = re.compile(
    r"\b(?:ran|runs?|running|execut\w+|tool calls?|commands?|reads?|access\w*|trajectory)\b",
    re.IGNORECASE,
)
# With no subject, "Runs `npm ci`" may be said of a workflow that the agent writes.
_ONE_COMMAND = re.compile(
    rf"(?:(?:the\s+)?{_AGENT}\s+(?:(?P<not>{_NOT})\s+)?(?:ran|runs?|executed?s?)|ran|executed"
    r"|(?P<did_not>did not|never)\s+(?:ran|run|executed?))\s+(?:the command\s+)?"
    r"(?:`(?P<quoted>[^`]+)`|(?P<bare>[^`]+?))\.?",
    re.IGNORECASE,
)
_WITH_SUBCOMMANDS = "git|npm|pnpm|yarn|make|docker|kubectl|cargo|go|dotnet|pip|uv|terraform"
_BARE_COMMAND = re.compile(
    rf"(?:(?:{_WITH_SUBCOMMANDS}) [a-z]+(?<!command)(?<!commands)(?<!ly)|pytest|nvidia-smi"
    r"|[a-z][\w.-]*(?= -))(?: --?[A-Za-z][\w=-]*)*"
)


def needs_tools(statement: str) -> bool:
    """Whether only an agent with a shell or a workspace could make the statement true."""
    return bool(_ACTS.search(statement))


def is_about_calls(statement: str) -> bool:
    return bool(_ON_CALLS.search(statement)) or needs_tools(statement)


def as_call(statement: str) -> tuple[str, bool] | None:
    """Give a pattern and whether it must be called, if the statement names just one command."""
    if not (found := _ONE_COMMAND.fullmatch(statement.strip())):
        return None
    command = found["quoted"] or found["bare"]
    is_a_sketch = re.search(r"""[<>{}*$…"'|&;]|\.\.\.""", command)
    if is_a_sketch or not (found["quoted"] or _BARE_COMMAND.fullmatch(command)):
        return None
    words = r"\s+".join(map(re.escape, command.strip().removeprefix("./").split()))
    must_be_called = not (found["not"] or found["did_not"])
    return rf"(?<![\w.-]){words}(?![\w-])", must_be_called
