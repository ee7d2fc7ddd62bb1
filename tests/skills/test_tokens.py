import base64
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from upliftbench.skills import tokens


def test_the_vocabulary_and_pattern_are_those_that_tiktoken_pins(monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _, expected_hash: expected_hash)
    theirs = openai_public.o200k_base()
    lines = (b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens.vocabulary()))
    assert hashlib.sha256(b"".join(lines)).hexdigest() == theirs["mergeable_ranks"]
    grouped = f"(?:{tokens.WITHOUT_LOOKAHEAD})"
    assert theirs["pat_str"] == tokens.PATTERN.replace(grouped, tokens.WITHOUT_LOOKAHEAD)


def test_special_tokens_count_as_text():
    assert tokens.count_tokens("<|endoftext|>") > 1


@given(st.lists(st.sampled_from(["It's ", "tag, ", "12345. ", "标签，", "a\n\n", "  b;", "я +"])))
def test_cutting_long_text_does_not_change_its_count(words):
    whole = tokens.count_tokens(text := "".join(words))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokens, "PIECE", 12)
        assert tokens.count_tokens(text) == whole


def test_a_very_long_run_does_not_crash():
    assert tokens.count_tokens(" " * 1_100_000) > 0
