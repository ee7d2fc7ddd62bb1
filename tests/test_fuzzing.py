"""Whatever our own parsers are given, they end in a result or in one clear line."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.files import write
from upliftbench import InputError, load_card
from upliftbench.authoring.importers import import_tasks
from upliftbench.graders.base import GraderFault
from upliftbench.graders.judges import YES_OR_NO, Material, Question, read_verdict
from upliftbench.models.base import Reply
from upliftbench.placebo import build_twin, shared_wording, without_hooks
from upliftbench.skills.read import read_package
from upliftbench.spec.transcript import Message

pytestmark = pytest.mark.slow

ODD = [
    *"\n\r\t\0 :,;\"'{}[]#&*!|>-%\\\ufeff\u00a0é中",
    *("---\n", "\n\n", "  ", "null", "1e999", "-1", "nan", "9" * 5000, "&a ", "*a", "!!set ", "? "),
    *("<<: ", "\\ud800", "{{x}}", "../", "file://"),
]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, 10**30, "", " ", "a", "(", "../x", "\0", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)
SKILL = "---\nname: a\ndescription: >\n  Tags.\nhooks:\n  S: [x]\nmore: {b: 1}\n---\n# A\n\nText."
CSV = "task,arm,repeat,score,status,outcomes\n" + "".join(
    f'{task},{arm},1,0.5,graded,"{{""n"": 1}}"\n'
    for task in "ab"
    for arm in ("placebo", "treatment")
)
CHECKS = [{"type": "contains", "value": "x", "weight": 1}, {"type": "regex", "value": "x"}]
EVALS = {
    "evals.json": {
        "skill_name": "a",
        "evals": [
            {
                "id": 1,
                "prompt": "Hi",
                "files": ["f"],
                "expectations": ["Kind"],
                "assertions": CHECKS,
            }
        ],
    },
    "promptfooconfig.yaml": {
        "prompts": ["Say {{w}}"],
        "defaultTest": {"assert": CHECKS},
        "tests": [{"description": "d", "vars": {"w": "x"}, "assert": CHECKS}],
    },
    "eval.yaml": {
        "scenarios": [
            {
                "name": "n",
                "prompt": "Hi",
                "setup": {"files": [{"path": "a", "content": "b"}]},
                "assertions": [{"type": "output_contains", "value": "x"}],
                "rubric": ["Kind"],
                "timeout": 9,
            }
        ]
    },
    "task.yaml": {
        "id": "a",
        "inputs": {"prompt": "Hi", "files": [{"path": "f"}]},
        "expected": {"output_contains": ["x"]},
        "graders": [{"type": "text", "name": "t", "config": {"regex_match": ["x"]}}],
    },
}
TEXTS = {
    "cases.csv": "prompt,expected\nHi,Hello\n",
    "task.toml": 'version = "1.0"\n[metadata]\ncategory = "a"\n[agent]\ntimeout_sec = 9\n',
    "prompt.md": "---\nname: a\nmax_turns: 3\n---\nHi\n",
    **{name: json.dumps(data, indent=1) for name, data in EVALS.items()},
}
BESIDE = {"f": "x", "instruction.md": "Hi", "graders/g.md": "---\ntype: regex\npattern: x\n---\n"}


@st.composite
def mangled(draw, text):
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.sampled_from(["", *ODD])) + text[at + draw(st.integers(0, 6)) :]
    return text


@st.composite
def reshaped(draw, value):
    """One part of a JSON value, at any depth, becomes something else."""
    if not (isinstance(value, dict | list) and value and draw(st.integers(0, 6))):
        return draw(VALUES)
    changed = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    changed[key] = draw(reshaped(value[key]))
    return changed


def reading(name, text, read):
    with TemporaryDirectory() as folder:
        write(Path(folder), {**BESIDE, name: text})
        try:
            return read(Path(folder, name))
        except InputError as error:
            assert Path(folder).name in str(error) or name in str(error)
            return None


@settings(max_examples=150)
@given(mangled(SKILL))
def test_frontmatter(text):
    if package := reading("SKILL.md", text, read_package):
        skill = without_hooks(package.skills[0])
        twin = build_twin(skill).skill
        assert twin.name == skill.name
        assert shared_wording(skill, twin) or "Text." not in twin.files["SKILL.md"].data.decode()


@settings(max_examples=150)
@given(mangled(CSV))
def test_trial_csv(text):
    card = reading("trials.csv", text, load_card)
    assert card is None or card.tier1.n_tasks <= 2


@settings(max_examples=200)
@given(
    mangled('{"reason": "Fine.", "1": "yes"}') | reshaped({"reason": "", "1": "no"}).map(json.dumps)
)
def test_judge_replies(text):
    reply = Reply(Message.model_construct(role="assistant", text=text), "done", None, None)
    with suppress(GraderFault):
        verdict = read_verdict(reply, [Question("q", "Q?", YES_OR_NO)], Material("A", (), False))
        assert verdict.values in ((0,), (1,)) and verdict.reason.encode() is not None


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=100)
@given(data=st.data())
def test_importers(name, data):
    texts = mangled(TEXTS[name])
    texts |= reshaped(EVALS[name]).map(json.dumps) if name in EVALS else st.nothing()
    new = reading(name, data.draw(texts), import_tasks)
    assert new is None or new.taskset.model_dump_json()


@pytest.mark.parametrize("name", TEXTS)
def test_the_files_that_are_mangled_import_when_whole(name):
    assert reading(name, TEXTS[name], import_tasks).taskset.tasks
