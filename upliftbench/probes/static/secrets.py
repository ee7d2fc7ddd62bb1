"""Find keys and tokens by their issuers' formats, and keep them out of the card.

Only detect-secrets' patterns are used: never its scanner, which can send a key to its issuer.
"""

import importlib
import re
import string
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from upliftbench.spec.tier0 import Tier0

# The library takes as long to import as a small probe takes to run. So each of its detectors is
# loaded only for a long word that is near its mark, and not for a mark on a placeholder.
_DETECTORS = {
    "aws.AWSKeyDetector": "AKIA|ASIA|ABIA|ACCA",
    "azure_storage_key.AzureStorageKeyDetector": "AccountKey=",
    "github_token.GitHubTokenDetector": "gh[pousr]_",
    "gitlab_token.GitLabTokenDetector": "gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-",
    "npm.NpmDetector": "_authToken=",
    "openai.OpenAIDetector": "T3BlbkFJ",
    "pypi_token.PypiTokenDetector": "pypi-AgE",
    "sendgrid.SendGridDetector": r"SG\.",
    "slack.SlackDetector": r"xox[abposr]-|hooks\.slack\.com",
    "square_oauth.SquareOAuthDetector": "sq0csp-",
    "stripe.StripeDetector": "[rs]k_live_",
}
# These formats are newer than the library. Each is a mark and what follows it.
_NEWER = {
    "Anthropic API Key": ("sk-ant-", r"[a-z]+\d\d-[\w-]{40,}"),
    "GitHub Token": ("github_pat_", r"\w{50,}"),
    "Google API Key": ("AIza", r"[\w-]{35}"),
    "Hugging Face Token": ("hf_", r"(?=[a-z]*[A-Z])[A-Za-z]{34}\b"),
    "NVIDIA API Key": ("nvapi-", r"[\w-]{60,}"),
    "NPM Token": ("npm_", r"[A-Za-z0-9]{36}\b"),
    "OpenAI Token": ("sk-(?:proj|svcacct|admin)-", r"[\w-]{40,}"),
}
_MARKS = [*_DETECTORS.values(), *(mark for mark, _ in _NEWER.values())]
_MARK = re.compile("|".join(_MARKS).encode())
_WORD_BYTES = (string.ascii_letters + string.digits + "_-").encode()
# This turns each byte of a word into "a" and any other into a space, so `find` can seek long words.
_AS_WORDS = bytes(ord("a" if byte in _WORD_BYTES else " ") for byte in range(256))
_LONG_WORD = b"a" * 20
_BEFORE, _AFTER = 80, 300
_WORD = re.compile(r"[\w+/=-]{16,}", re.A)
_PLACEHOLDER = re.compile(r"example|x{6}|your|placeholder|redacted|dummy|changeme", re.I)
_FEWEST_CHARACTERS = 6
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{60,}")


class Secret(NamedTuple):
    issuer: str
    text: str
    line: int


@cache
def _detector(name: str) -> tuple[str, tuple[re.Pattern[str], ...]]:
    module, _, kind = name.partition(".")
    detector = getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), kind)
    return detector.secret_type, tuple(detector.denylist)


def _matches(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for issuer, (mark, rest) in _NEWER.items():
        yield from ((issuer, match) for match in re.finditer(mark + rest, text, re.A))
    for name, mark in _DETECTORS.items():
        marked = re.findall(rf"(?:{mark})[\w-]*", text, re.A)
        if not all(map(_PLACEHOLDER.search, marked)):
            issuer, patterns = _detector(name)
            yield from ((issuer, match) for one in patterns for match in one.finditer(text))


def _tokens(data: bytes) -> Iterator[tuple[int, str, str]]:
    words = data.translate(_AS_WORDS) + b" "
    end = 0
    while (start := words.find(_LONG_WORD, end)) >= 0:
        end = words.find(b" ", start)
        first = max(start - _BEFORE, 0)
        if not _MARK.search(data, first, min(end, start + _AFTER)):
            continue
        text = data[first : start + _AFTER].decode("latin-1")
        if _PLACEHOLDER.search(text, start - first, end - first):
            continue
        for issuer, match in _matches(text):
            is_here = match.start() < end - first and match.end() > start - first
            is_mid_word = match.start() > 0 and text[match.start() - 1].isalnum()
            if is_here and not is_mid_word:
                # A pattern may take in a variable's name, or stop short of the word's end.
                around = _WORD.finditer(text, match.start())
                whole = [word[0] for word in around if word.start() < match.end()]
                if whole:
                    yield start, issuer, whole[-1]


def _private_keys(data: bytes) -> Iterator[tuple[int, str, str]]:
    """Find private keys. A header needs a key after it, since documents often quote it alone."""
    at = 0
    while (at := data.find(b"PRIVATE KEY", at + 1)) >= 0:
        text = data[max(at - 30, 0) : at + _AFTER].decode("latin-1")
        if body := _KEY_BODY.search(text, text.find("PRIVATE KEY")):
            issuer, headers = _detector("private_key.PrivateKeyDetector")
            if any(header.search(text, 0, body.start()) for header in headers):
                yield at, issuer, body[0]


def secrets_in(data: bytes) -> Iterator[Secret]:
    line, counted = 1, 0
    seen = set()
    for at, issuer, text in sorted([*_tokens(data), *_private_keys(data)]):
        is_random = len(set(text[-16:])) >= _FEWEST_CHARACTERS or issuer == "Private Key"
        if is_random and text not in seen and not _PLACEHOLDER.search(text):
            seen.add(text)
            line += data.count(b"\n", counted, at)
            counted = at
            yield Secret(issuer, text, line)


def without_secrets(static: Tier0, secrets: Collection[str]) -> Tier0:
    """Blank each secret, since a card repeats descriptions, headings, links and grants."""
    if not secrets:
        return static
    known = {secret.lower() for secret in secrets}  # Hosts are given in lower case.
    lengths = sorted(set(map(len, known)), reverse=True)

    def scrubbed(word: re.Match[str]) -> str:
        text = word[0].lower()
        for size in lengths:
            for at in range(len(text) - size + 1):
                if text[at : at + size] in known:
                    return word[0][:at] + "[secret]"
        return word[0]

    return Tier0.model_validate_json(_WORD.sub(scrubbed, static.model_dump_json()))
