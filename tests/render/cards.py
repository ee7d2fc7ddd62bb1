"""Made-up cards. None of these figures is a measurement."""

from upliftbench.spec.card import Card

HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(1)>\"'|a|`b` **c** [d](http://e.test) "
    "@octocat #1 \x1b[31m\x9b\u202e\n::error::x ##[error]y ../../z"
)


def arm(mean, tokens=None, **fields):
    usage = {"input_tokens": tokens, "output_tokens": 41, "turns": 1, "seconds": tokens and 1.4}
    return {"mean_pct": mean, "trials": 90, **(usage if tokens else {}), **fields}


def task(name, baseline, placebo, treatment):
    scores = {"baseline": baseline, "placebo": placebo, "treatment": treatment}
    return {"id": name, "mean_pct": scores, "trials": dict.fromkeys(scores, 3)}


def measured(name="house-rules", uplift=36.0, half_width=12.0, verdict="helps", **fields):
    run = {
        "model": "local:tiny-1",
        "harness": "builtin",
        "activation": "forced",
        "taskset": "house-tasks",
        "taskset_version": "1.0.0",
        "taskset_digest": "ab" * 32,
        "taskset_locked": True,
        "grade": "A",
        "n_tasks": 30,
        "repeats": 3,
        "arms": {
            "baseline": arm(34, 60),
            "placebo": arm(32, 871),
            "treatment": arm(32 + uplift, 874),
        },
        "uplift_pp": uplift,
        "ci95": (uplift - half_width, uplift + half_width),
        "ci95_these_tasks": (uplift - half_width / 2, uplift + half_width / 2),
        "placebo_effect_pp": -2,
        "raw_gain_pp": uplift - 2,
        "raw_gain_ci95": (uplift - 2 - half_width, uplift - 2 + half_width),
        "headroom_closed": uplift / 68,
        "verdict": verdict,
        "verdict_these_tasks": verdict,
        "cost_usd": 0.42,
        "twin": {
            "tokenizer": "o200k_base",
            "skill_tokens": 812,
            "twin_tokens": 810,
            "worst_gap_pct": 0.25,
            "matched": True,
            "prompt_gap_pct": 0.3,
        },
        "tasks": [task(f"task-{i}", i % 3 * 33, i % 2 * 33, i % 4 * 33) for i in range(30)],
        "command": f"upliftbench run --skill {name} --taskset house-tasks --model local",
    }
    return Card(package={"name": name, "digest": "cd" * 32}, tier1=run | fields)


def edit(change, bounds, verdict, **fields):
    """The `edit` of a run against HEAD."""
    found = {"difference_pp": change, "ci95_these_tasks": bounds, "verdict": verdict}
    return {"against": "HEAD", "margin_pp": 5, "n_tasks": 30, "lost_pp": 0} | found | fields


def tokens(catalog=30, activation=800, resources=0):
    return {"catalog": catalog, "activation": activation, "resources": resources}


def finding(severity="warning", file="skills/a/SKILL.md", message="no such file; fix the link"):
    return {
        "rule": "link-broken",
        "severity": severity,
        "file": file,
        "line": 7,
        "message": message,
    }


def static(name="toolbox", count=3, repository=None, **fields):
    skills = [
        {
            "name": f"skill-{i}",
            "description": "The author's own words.",
            "path": f"skills/{i}",
            "tokens": tokens(30, 800 + 100 * i, 2000 * i),
            "files": {"references/api.md": 2000 * i},
        }
        for i in range(count)
    ]
    tier0 = {
        "probes": ["static-cost", "skill-shape", "uninstall-clean"],
        "skills": skills,
        "uninstall": "clean",
        "uninstall_reason": "no-scripts",
        "findings": [finding()],
    }
    return Card(package={"name": name, "repository": repository}, tier0=tier0 | fields)


def change(name="fresh", **fields):
    skills = [{"name": name, "before": None, "after": tokens(20, 400)}]
    return {"against": "main", "tokens": tokens(20, 400), "skills": skills, **fields}


def hostile(text=HOSTILE):
    """A card with `text` wherever users' words can be."""
    found = [finding("error", text, text)]
    tier0 = static(
        skills=[{"name": text, "path": text, "tokens": tokens(), "files": {text: 5}}],
        tokenizer=text,
        findings=found,
        uninstall_reason="ran",
        uninstall_details=[text],
        set_aside=[{"path": text, "reason": "mirror"}],
        change=change(text, against=text, new_findings=found, fixed_findings=found),
    ).tier0
    card = measured(
        text,
        model=text,
        harness=text,
        taskset=text,
        taskset_url=f"javascript:{text}",
        caveats=[text],
        tasks=[task(text, 0, 0, 100)],
        arms={name: arm(50, 9, faults={text: 1}) for name in ("placebo", "treatment", text)},
        variants={text: {"difference_pp": 1, "ci95": (-1, 3), "ci95_these_tasks": (0, 2)}},
    )
    package = card.package.model_copy(update={"repository": text, "commit": text})
    return card.model_copy(update={"tier0": tier0, "package": package})
