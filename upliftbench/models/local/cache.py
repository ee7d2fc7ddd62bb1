"""Fetch a hub model once, as a GGUF file."""

import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs
from filelock import FileLock, Timeout
from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from upliftbench.models.local import convert
from upliftbench.models.local.names import CHOICES, HubModel
from upliftbench.spec.errors import InputError

PREFERRED_QUANTIZATIONS = ("Q8_0", "Q4_K_M")

Say = Callable[[str], None]


def cached_model(model: HubModel, say: Say) -> Path:
    folder = platformdirs.user_cache_path("upliftbench") / "models"
    target = folder / (re.sub("[/:]", "--", str(model)) + ".gguf")
    if target.is_file():
        return target
    lock = FileLock(f"{target}.lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Waiting for another run that is fetching {model}")
            lock.acquire()
        if not target.is_file():
            with TemporaryDirectory(prefix="partial-", dir=folder) as scratch:
                _fetch(model, Path(scratch), say).replace(target)
    except OSError as error:
        raise InputError(f"cannot store {model} in {folder}: {error.strerror or error}") from None
    finally:
        lock.release()
    return target


def _fetch(model: HubModel, scratch: Path, say: Say) -> Path:
    sizes = _list_files(model)

    def download(name: str) -> Path:
        megabytes = sizes[name] // 10**6
        if megabytes >= 10:
            say(f"Downloading {model} once: {name}, {megabytes:,} MB")
        try:
            with disable_progress_bars():
                return Path(hf_hub_download(model.repository, name, local_dir=scratch))
        except Exception as error:
            raise _unreachable(model, error) from None

    weights = [name for name in sizes if re.fullmatch(r"model[^/]*\.safetensors", name)]
    if model.quantization or not weights or any(name.endswith(".gguf") for name in sizes):
        return download(choose_gguf(model, list(sizes)))
    for name in convert.SETTINGS_FILES:
        if name in sizes:
            download(name)
    if problem := convert.why_unconvertible(scratch):
        raise InputError(f"cannot convert {model}: {problem}; name a GGUF repository or file")
    files = [download(name) for name in weights]
    say(f"Converting {model} to GGUF")
    convert.write_gguf(scratch, files, scratch / "model.gguf")
    return scratch / "model.gguf"


def choose_gguf(model: HubModel, names: list[str]) -> str:
    """Return the repository's one file of the named quantization, or else of a usual one."""
    # Parts of a split model and vision projectors cannot be served alone.
    ggufs = [name for name in names if name.endswith(".gguf")]
    whole = sorted(name for name in ggufs if not re.search(r"-of-\d|mmproj", name))
    if not whole:
        raise InputError(f"{model.repository} has no single-file GGUF model; {CHOICES}")
    if len(whole) == 1 and not model.quantization:
        return whole[0]
    quantizations = [model.quantization] if model.quantization else PREFERRED_QUANTIZATIONS
    for wanted in quantizations:
        ending = re.compile(rf"(^|[-./]){re.escape(wanted)}\.gguf$", re.I)
        if matching := [name for name in whole if ending.search(name)]:
            return min(matching, key=len)
    raise InputError(
        f"{model} matches no single file; name a quantization, as in "
        f"local:{model.repository}:Q4_K_M, from these files: {', '.join(whole)}"
    )


def _list_files(model: HubModel) -> dict[str, int]:
    try:
        info = HfApi().model_info(model.repository, files_metadata=True, timeout=30)
    except Exception as error:
        raise _unreachable(model, error) from None
    return {file.rfilename: file.size or 0 for file in info.siblings or ()}


def _unreachable(model: HubModel, error: Exception) -> InputError:
    """Explain a failed request to the hub.

    The hub client lets its HTTP library's errors through, so any exception arrives here.
    """
    if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return InputError(
            f"Hugging Face has no model {model.repository} open to you "
            f"(HTTP {error.response.status_code}); check the name, or set HF_TOKEN if it is gated"
        )
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return InputError(
        f"cannot download {model} from Hugging Face ({reason}); "
        "check the connection, or name a .gguf file"
    )
