"""Write the text that we put around a skill, and notice when a skill or its file was read.

`runner/wording.py` lists these texts, so a change to one gives new experiments.
"""

import re
from collections.abc import Iterable, Sequence

from upliftbench.skills.covers import is_reference
from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.transcript import Transcript
from upliftbench.spec.tree import text_of
from upliftbench.workspace.trial import skill_folder

# Every arm has a system prompt, or a chat template would give the baseline one of its own.
ROLE = "You are a helpful assistant."
# A model may pass a task on one exact prompt alone, so that any rewording seems to break it. Each
# chosen pair ends its system prompt with one of these, and a loss must hold whichever it is.
ASIDES = (
    "The river runs past the old mill.",
    "Some mornings begin with a light mist.",
    "A heron stood in the shallows.",
    "The orchard lies on a gentle slope.",
    "Clouds drifted slowly over the hills.",
    "The tide had gone out by noon.",
    "Moss grows on the north side of the wall.",
    "The lane bends near the willow.",
    "Snow stayed on the ridge until spring.",
    "A warm wind came from the south.",
    "The pond was still that evening.",
    "Wild thyme covers the bank in summer.",
    "The first leaves fell in October.",
    "Sheep were grazing beyond the gate.",
    "The harbour is quiet in winter.",
    "Rain had darkened the cobbles.",
)


def skill_text(skill: Skill, skills_root: str | None) -> str:
    """`skills_root` is None when the agent has no way to read files."""
    where = ""
    if skills_root and skill.resources:
        where = f"This skill's other files are in {skills_root}/{skill_folder(skill)}/.\n\n"
    return f'<skill name="{skill.name}">\n{where}{skill.body.strip()}\n</skill>'


def context_text(context: Skill | None) -> str:
    return f"<project_instructions>\n{context.body}\n</project_instructions>" if context else ""


def forced_text(skills: Sequence[Skill], skills_root: str | None) -> str:
    return "\n\n".join(skill_text(skill, skills_root) for skill in skills)


def catalog_text(skills: Sequence[Skill]) -> str:
    if not skills:
        return ""
    entries = "\n".join(f"- {skill.name}: {skill.description}" for skill in skills)
    return f"When one of these skills fits the task, first load it with load_skill.\n{entries}"


def told_text(skills: Sequence[Skill]) -> str:
    """Return the one sentence that `told` activation adds."""
    if not skills:
        return ""
    names = ", ".join(skill.name for skill in skills)
    noun = "skills" if len(skills) > 1 else "skill"
    return f"Use the {names} {noun} for this task."


# These characters look the same in a tool's output, whether or not it is quoted as JSON.
_PLAIN_RUN = re.compile(r'[^"\\\x00-\x1f]+')
_OPENING_CHARACTERS = 1_000
_MOST_SAMPLES, _SHORTEST_SAMPLE = 200, 20


def _sample(skill: Skill) -> str:
    runs: list[str] = _PLAIN_RUN.findall(skill.body[:_OPENING_CHARACTERS])
    return max(runs, key=len, default="").strip() or skill.name


def skills_in(skills: Iterable[Skill], text: str) -> list[str]:
    return [skill.name for skill in skills if _sample(skill) in text]


def skills_read(skills: Iterable[Skill], asked: str, result: str) -> list[str]:
    """Return the skills that a tool call read. A read counts only if the text came back."""
    return skills_in(skills, result) if SKILL_FILE in asked else []


def was_read(skill: Skill, path: str, transcript: Transcript) -> bool:
    """Whether a tool gave back some of a file's own text. A script may be run instead."""
    name = path.rpartition("/")[2]
    is_named = any(name in call.arguments for call in transcript.tool_calls)
    runs = (run.strip() for run in _PLAIN_RUN.findall(text_of(skill.files[path]) or ""))
    own = [run for run in runs if run and run not in skill.body]
    samples = [run for run in own if len(run) >= _SHORTEST_SAMPLE]
    if is_named and not (is_reference(path) and own):
        return True
    if is_named and not samples:
        samples = own
    results = "\n".join(one.text for one in transcript.messages if one.role == "tool")
    return any(sample in results for sample in samples[:: len(samples) // _MOST_SAMPLES + 1])
