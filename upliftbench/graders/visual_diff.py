"""Compare a page's screenshot with a reference."""

from io import BytesIO

import numpy as np
from numpy.typing import NDArray

from upliftbench.graders.base import GraderFault, GradingContext, Submission
from upliftbench.graders.chromium import require
from upliftbench.graders.page import steps_of, visit
from upliftbench.spec.checks import VisualDiffCheck
from upliftbench.spec.records import Score
from upliftbench.spec.tasks import LoadedTask

__all__ = ["require", "score"]

Picture = NDArray[np.int16]
MAX_SIDE = 4096


def _decode(png: bytes, name: str) -> Picture:
    from PIL import Image

    try:
        image = Image.open(BytesIO(png), formats=["PNG"])
        if max(image.size) > MAX_SIDE:
            raise GraderFault(f"{name} is over {MAX_SIDE} pixels a side; crop it")
        on_white = Image.alpha_composite(
            Image.new("RGBA", image.size, "white"), image.convert("RGBA")
        )
    except (OSError, Image.DecompressionBombError):
        raise GraderFault(f"{name} is not a readable PNG; save it again") from None
    return np.asarray(on_white.convert("RGB"), dtype=np.int16)


def _differing(a: Picture, b: Picture, check: VisualDiffCheck) -> NDArray[np.bool_]:
    return np.asarray(np.abs(a - b).max(axis=-1) > check.color_tolerance)


def _drawn(picture: Picture, check: VisualDiffCheck) -> NDArray[np.bool_]:
    """Mark the pixels that differ from the background, which is the commonest colour."""
    pixels = picture.reshape(-1, 3)
    colours = pixels @ [65536, 256, 1]  # Each pixel's red, green and blue make one number.
    _, first, counts = np.unique(colours, return_index=True, return_counts=True)
    background = pixels[first[counts.argmax()]]
    return _differing(picture, background, check)


def _reference(check: VisualDiffCheck, task: LoadedTask, context: GradingContext) -> Picture:
    tree = task.files[check.reference]
    name = check.reference.rpartition("/")[2]
    if list(tree) == [name]:
        if name.lower().endswith(".png"):
            return _decode(tree[name].data, check.reference)
        if not name.lower().endswith((".html", ".htm")):
            raise GraderFault(f"the reference {name} must be a PNG, an HTML file or a folder")
        tree = {**task.fixture, check.page: tree[name]}
    else:
        tree = {**task.fixture, **tree}
    seen = visit(check, steps_of(check, task), tree, context, screenshot=True)
    if seen.failure:
        raise GraderFault(f"in the reference {check.reference}, {seen.failure}")
    return _decode(seen.screenshot, check.reference)


def score(check: VisualDiffCheck, submission: Submission, context: GradingContext) -> Score:
    wanted = _reference(check, submission.task, context)
    drawn = _drawn(wanted, check)
    if not drawn.any():
        raise GraderFault(f"the reference {check.reference} is blank; give one that shows the page")
    height, width = wanted.shape[:2]
    # We compare values, since a check read back from a run's database has every field set.
    is_default = check.viewport == VisualDiffCheck.model_fields["viewport"].default
    if is_default and check.reference.lower().endswith(".png"):
        check = check.model_copy(update={"viewport": (width, height)})
    steps = steps_of(check, submission.task)
    seen = visit(check, steps, submission.workspace, context, screenshot=True)
    if seen.failure:
        return Score(score=0, log=f"{seen.failure} [{seen.browser}]")
    got = _decode(seen.screenshot, "the screenshot")
    if got.shape != wanted.shape:
        fix = "set the check's `viewport` to that size"
        raise GraderFault(f"{check.reference} is {width}×{height} pixels; {fix}")
    if not _drawn(got, check).any():
        return Score(score=0, log=f"the page is blank [{seen.browser}]")
    differing = _differing(got, wanted, check)
    # Background that both share earns nothing, or an almost empty page would match most others.
    share = float(differing.sum() / (drawn | differing).sum())
    log = f"{share:.2%} of the drawn pixels differ; {check.tolerance:.2%} may [{seen.browser}]"
    return Score(score=float(share <= check.tolerance), log=log)
