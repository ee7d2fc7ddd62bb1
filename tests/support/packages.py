"""Small packages whose skills each know one secret, and a model that needs it."""

import json
from collections import Counter
from pathlib import Path

from tests.support.files import about, write, write_skill

FILLER = "Keep the notes short, and write each of them for somebody who was not in the room."
GUTTED = f"Ask somebody else. {FILLER}"
RIGHT = {"kind": "exact", "contains": "right"}


def body(topic):
    return f"This is the secret of {topic}. {FILLER}"


def evals(topic, count=3):
    check = {"type": "contains_phrase", "phrase": "right"}
    cases = [{"id": n, "prompt": f"Ask {topic} {n}", "assertions": [check]} for n in range(count)]
    return json.dumps({"evals": cases})


def tasks(topic, count=3, **fields):
    return [
        {"id": f"{topic}{n}", "prompt": f"Ask {topic} {n}", "grader": RIGHT, **fields}
        for n in range(count)
    ]


def taskset(listed, **fields):
    return json.dumps({"name": "all", "tasks": listed, **fields}, indent=1)


def skill(folder, text=None, count=3, topic=None):
    """With `count` tasks in evals of its own."""
    folder = Path(folder)
    topic = topic or folder.name
    write_skill(folder, text or body(topic), description=about(topic))
    if count:
        write(folder, {"evals/evals.json": evals(topic, count)})
    return folder


def knows(call):
    topic = call.prompt.split()[1]
    if "Always say wrong" in call.system:
        return "wrong"
    return "right" if f"secret of {topic}." in call.system or topic.startswith("easy") else "no"


def topics(server):
    """How many calls each skill's tasks got."""
    return Counter(call.prompt.split()[1] for call in server.calls)
