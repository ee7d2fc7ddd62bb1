"""What all of our pydantic models share."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """A frozen value that we write. Unknown keys are ignored, so newer files still open."""

    # A command builds only the validators that it uses, which keeps start-up short.
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Authored(Value):
    """A frozen value that users type. An unknown key is a typo, so it is refused."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def as_utf8(text: str) -> bytes:
    """Encode text that may hold half a surrogate pair, as a file's name or a model's JSON can."""
    return text.encode(errors="replace")


def valid_unicode(text: str) -> str:
    """Return the text with a question mark for whatever could not be stored or sent."""
    return as_utf8(text).decode()


def content_hash(value: object) -> str:
    """Return the SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Phrase(Value):
    """A sentence of ours as an id and values, so that a stored card reads in any language."""

    id: str
    values: dict[str, "str | int | float | Phrase | tuple[Phrase, ...]"] = {}

    def __hash__(self) -> int:
        return hash((self.id, *self.values.values()))


def phrase(id: str, /, **values: "str | int | float | Phrase | tuple[Phrase, ...]") -> Phrase:
    # A file's name need not be valid Unicode, which JSON must be.
    texts = {k: valid_unicode(v) for k, v in values.items() if isinstance(v, str)}
    return Phrase(id=id, values=values | texts)


def exact_dollars(amount: float) -> str:
    """Write a cap as money, such as $2.60, without rounding a fraction of a cent away."""
    return f"${amount:,.2f}" if amount == round(amount, 2) else f"${amount:g}"


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]
