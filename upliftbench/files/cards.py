"""Read a card that was saved as JSON."""

import json
from pathlib import Path

from pydantic import ValidationError

from upliftbench.files.documents import Document, read_text
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import PROTOCOL_VERSION, major

MAX_CARD_BYTES = 100_000_000
_FORMAT = Card.model_fields["format"].default
_UPGRADE = "upgrade UpliftBench to read it"
_REWRITE = "write the card again with --save"
_NOT_A_CARD = (
    "not a card, as --save writes them; `card` also reads a run database, a trial CSV, a study's "
    "data.csv, skill-creator's benchmark.json or grading.json, a Harbor job and SkillBench's "
    "results.json"
)


def read_card(path: Path) -> Card:
    text = read_text(path, MAX_CARD_BYTES)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError.at(path, error.lineno, f"invalid JSON: {error.msg}; {_REWRITE}") from None
    except (RecursionError, ValueError):
        raise InputError.at(path, None, "JSON too deeply nested or too large") from None
    if not isinstance(data, dict) or "package" not in data:
        raise InputError.at(path, None, _NOT_A_CARD)
    version = data.get("format")
    if isinstance(version, int) and version > _FORMAT:
        raise InputError.at(path, None, f"card format {version} is newer than ours; {_UPGRADE}")
    try:
        # It is read from the text, because that also refuses half a surrogate pair, which no
        # output could encode.
        card = Card.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(repr(step).strip("'") for step in problem["loc"]) or "card"
        message = f"{where}: {problem['msg']}; {_REWRITE}"
        # Finding the line parses the file as YAML, which is slow on a large one.
        document = Document(path, text if len(text) < 200_000 else "", data)
        raise document.error(problem["loc"], message) from None
    if major(card.protocol) > major(PROTOCOL_VERSION):
        raise InputError.at(path, None, f"protocol {card.protocol} is newer than ours; {_UPGRADE}")
    return card
