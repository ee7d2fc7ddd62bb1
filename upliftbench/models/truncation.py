"""Notice a server that cuts a prompt down to its context and does not say so, as Ollama does.

A low count of prompt tokens proves nothing: tokenizers differ, and some servers leave out what
they had cached. So a prompt in doubt is sent once more behind a few random digits, which no cache
holds. If the count does not move, the server is cutting.
"""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from upliftbench.models.base import Endpoint, Prompt
from upliftbench.spec.errors import InputError

# No context is shorter. A lower count, or one above the prompt's size, was made up by a proxy.
_LEAST_CONTEXT = 500
_USUAL_CONTEXTS = tuple(2**power for power in range(9, 21))
# A server that cuts keeps a few tokens more or fewer than its context, or than half of it.
_SLACK = 4
# A shorter prompt fits in 2,048 tokens, and a cut to less than that shows as a usual context.
_LEAST_COMPARED = 1500
_PADDING_DIGITS = 64


class Counted(NamedTuple):
    """This holds a prompt, and its tokens by the server's count."""

    prompt: Prompt
    tokens: int


Recount = Callable[[str], int | None]
"""Send the prompt again with this text before it, and give the server's count if there is one."""


def _is_near(tokens: int, sizes: Iterable[int]) -> bool:
    return any(abs(tokens - size) <= _SLACK for size in sizes)


def _dropped_messages(now: Counted, before: Counted) -> bool:
    """Return whether the conversation has grown while the server's count all but stood still."""
    earlier = list(before.prompt.texts)
    added = now.prompt.tokens - before.prompt.tokens
    goes_on = list(now.prompt.texts[: len(earlier)]) == earlier and added >= 200
    rate = min(1, before.tokens / max(1, before.prompt.tokens))
    return goes_on and now.tokens - before.tokens < rate * added / 3


@dataclass
class PromptCheck:
    """This remembers what one server's counts have shown, so that few prompts are sent twice."""

    whole: set[int] = field(default_factory=set)
    """These are the server's counts of the prompts that passed."""
    longest: int = 0
    rate: float = 1
    """This is the fewest tokens that it has counted for one of ours, in a prompt that was whole."""
    hides_cached: bool = False

    def require_whole(
        self, endpoint: Endpoint, now: Counted, before: Counted | None, recount: Recount
    ) -> None:
        """Raise an InputError if the prompt was cut. `before` is the same trial's last prompt."""
        ours, read = now.prompt.tokens, now.tokens
        # The makers' own servers refuse a prompt that is too long.
        if not endpoint.spec.base_url or not _LEAST_CONTEXT <= read <= now.prompt.size:
            return
        if not self.whole and read < ours / 2 and _is_near(read, _USUAL_CONTEXTS):
            raise _cut(endpoint, now)  # too plain to need a second call
        is_comparable = ours >= _LEAST_COMPARED and not self.hides_cached
        is_short = is_comparable and read < 0.9 * self.rate * ours
        if is_short or self._may_be_its_context(read):
            padding = " ".join(secrets.choice("0123456789") for _ in range(_PADDING_DIGITS))
            padded_count = recount(f"{padding}\n\n")
            self._judge(endpoint, now, before if is_short else None, padded_count, len(padding))
        self.whole.add(read)
        self.longest = max(self.longest, read)

    def _may_be_its_context(self, read: int) -> bool:
        """Return whether this count looks like the size of a context.

        A wordier tokenizer, or the tools, can hide a cut from a comparison with our count.
        """
        if _is_near(read, _USUAL_CONTEXTS):
            return read not in self.whole
        round_numbers = (round(read / unit) * unit for unit in (1000, 1024))
        return read > self.longest and _is_near(read, round_numbers)

    def _judge(
        self,
        endpoint: Endpoint,
        now: Counted,
        before: Counted | None,
        padded_count: int | None,
        most_padding_tokens: int,
    ) -> None:
        """Raise an InputError if the count of the padded prompt shows that the server cuts."""
        if padded_count:
            if padded_count > now.tokens + most_padding_tokens + _SLACK:
                self.hides_cached = True
                return
            count_stood_still = _is_near(padded_count, [now.tokens])
            if count_stood_still or (before and _dropped_messages(now, before)):
                raise _cut(endpoint, now)
        self.rate = min(self.rate, now.tokens / max(1, now.prompt.tokens))


def _cut(endpoint: Endpoint, counted: Counted) -> InputError:
    ours = counted.prompt.tokens
    prompt = f"a prompt of about {ours:,}" if ours > counted.tokens else "a longer prompt"
    return InputError(
        f"{urlsplit(endpoint.base_url).netloc} read {counted.tokens:,} tokens of {prompt}, so its "
        "context is too short; give the server a longer one (Ollama: OLLAMA_CONTEXT_LENGTH; "
        "llama.cpp: --ctx-size), or change --base-url"
    )
