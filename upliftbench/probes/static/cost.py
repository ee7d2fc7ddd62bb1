"""static-cost: what each skill costs in tokens."""

from upliftbench.skills.text import text_of
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier0 import SkillCost, SkillTokens


def skill_cost(skill: Skill) -> SkillCost:
    texts = {path: text_of(file) for path, file in skill.resources.items()}
    files = {path: count_tokens(text) for path, text in texts.items() if text is not None}
    tokens = SkillTokens(
        catalog=count_tokens(f"{skill.name}: {skill.description}"),
        activation=count_tokens(skill.body),
        resources=sum(files.values()),
    )
    return SkillCost(
        name=skill.name, description=skill.description, path=skill.path, tokens=tokens, files=files
    )
