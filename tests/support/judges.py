"""Grade one answer, with judges that a stand-in server plays."""

import json
import re

from upliftbench.graders import GradingContext, Submission, grade
from upliftbench.models.names import parse_model
from upliftbench.runner.ask import Asker
from upliftbench.runner.base import Runner
from upliftbench.spec.options import RunOptions
from upliftbench.spec.tasks import LoadedTask, Task
from upliftbench.spec.tree import File


def tree(files):
    return {
        name: File(data.encode() if isinstance(data, str) else data)
        for name, data in (files or {}).items()
    }


def submission(grader, answer, files=None, fixture=None, **fields):
    task = Task.model_validate({"id": "t", "prompt": "Plan the move.", "grader": grader, **fields})
    return Submission(LoadedTask(task, tree(fixture)), answer, tree(fixture) | tree(files))


def questions(call):
    return re.findall(r"^\d+\. (.*)", call.prompt.rpartition("\nQuestions:\n")[2], re.MULTILINE)


def answer_in(call):
    return re.search(r"<(answer-\w+)>\n(.*)\n</\1>", call.prompt, re.DOTALL)[2]


def verdicts(decide):
    """A script whose verdict on each question is `decide(question, call)`."""

    def script(call):
        marks = {str(n): decide(text, call) for n, text in enumerate(questions(call), 1)}
        return json.dumps({"reason": "Because.", **marks})

    return script


def judge(server, work, models=("judge",), provider="openai"):
    with Runner(RunOptions(retries=0), lambda _: None) as runner:
        asker = Asker(runner)
        specs = [parse_model(f"{provider}:{name}", server.url(provider)) for name in models]
        return grade(work, GradingContext(tuple(map(asker.caller, specs))))
