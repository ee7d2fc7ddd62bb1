"""Work out what `local:NAME` stands for, with no download."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from upliftbench.spec.errors import InputError

SIZES = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")}
SIZES["3B"] = "HuggingFaceTB/SmolLM3-3B"
DEFAULT = "360M"
# What the 3B writes on two CPU cores.
TOKENS_A_SECOND = 8
CHOICES = "give 135M, 360M, 1.7B, 3B, a .gguf file or a Hugging Face repository (OWNER/NAME)"


def _spellings_of(size: str, repository: str) -> tuple[str, ...]:
    name = repository.partition("/")[2]
    return size, f"{size}-Instruct", name, name.removesuffix("-Instruct"), repository


_SPELLINGS = {
    spelling.lower(): repository
    for size, repository in SIZES.items()
    for spelling in _spellings_of(size, repository)
}
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)


@dataclass(frozen=True)
class HubModel:
    repository: str
    quantization: str | None = None

    def __str__(self) -> str:
        return f"{self.repository}:{self.quantization}" if self.quantization else self.repository


def resolve(name: str | None) -> Path | HubModel:
    name = (name or "").strip() or DEFAULT
    if repository := _SPELLINGS.get(name.lower()):
        return HubModel(repository)
    if name.lower().endswith(".gguf"):
        path = Path(name).expanduser()
        if not path.is_file():
            raise InputError.at(name, None, "no such model file; check the path")
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError.at(name, None, "not a GGUF model; download the file again")
        return path.absolute()
    if hub := _REPOSITORY.fullmatch(name):
        quantization = hub[2].upper() if hub[2] else None
        return HubModel(hub[1], quantization)
    raise InputError(f'unknown local model "{name}"; {CHOICES}')


def plain_name(source: Path | HubModel) -> str:
    return source.stem if isinstance(source, Path) else str(source).partition("/")[2]


def identify(name: str | None) -> str:
    """Return an id that is the same for every spelling of one model, wherever its file lies."""
    source = resolve(name)
    if isinstance(source, HubModel):
        return str(source)
    with source.open("rb") as file:
        return f"{source.name}@sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
