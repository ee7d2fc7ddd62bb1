"""What a plan can detect, in sentences."""

from upliftbench.render.figures import number
from upliftbench.render.labels import labels
from upliftbench.spec.power import Power


def power_sentences(power: Power, lang: str = "en") -> list[str]:
    t = labels(lang)

    def size(points: float | None) -> str:
        return t("power.none") if points is None else t("card.points", value=number(points, 1))

    scope = t("power.these" if power.these_tasks else "power.like_these")
    key = "power.undetectable" if power.detectable_pp is None else "power.detectable"
    sizes = {"tasks": size(power.twice_the_tasks_pp), "repeats": size(power.twice_the_repeats_pp)}
    return [
        t(key, size=size(power.detectable_pp), scope=scope),
        t(f"power.{power.advice}", headroom=number(power.headroom_pp, 1), **sizes),
        t(f"power.{power.rests_on}", n=power.earlier_tasks),
    ]
