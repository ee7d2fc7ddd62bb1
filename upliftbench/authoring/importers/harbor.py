"""A Harbor or SkillsBench task: task.toml, instruction.md, environment/ and tests/."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from pydantic import ConfigDict

from upliftbench.authoring.importers.base import Foreign, Found, NewTask, Source
from upliftbench.files.documents import Document, read_text
from upliftbench.spec.tree import Tree, text_of
from upliftbench.tasks.fixtures import read_build_context

# Harbor caps only the time, so our other caps are set well out of the way.
_LIMITS = {"turns": 200, "tokens": 10_000_000, "output_tokens": 16_000}
_MEGABYTES = {"k": 1e-3, "m": 1, "g": 1e3}
_COPIED = re.compile(r"^\s*(?:COPY|ADD)\s+((?:[^\s\[-]\S*[ \t]+)+)\S+\s*$", re.M | re.I)
_A_COMMENT = re.compile(r"^\s*#.*", re.M)


class Metadata(Foreign):
    model_config = ConfigDict(extra="ignore")  # authors, tags and the like

    category: str | None = None


class Agent(Foreign):
    timeout_sec: float | None = None


class Verifier(Agent):
    env: dict[str, str] = {}


class Environment(Foreign):
    docker_image: str | None = None
    allow_internet: bool = True
    build_timeout_sec: object = None
    gpus: int = 0
    memory_mb: int | None = None
    memory: str = ""
    storage_mb: int | None = None
    storage: str = ""


class HarborTask(Foreign):
    version: object = None
    solution: object = None
    metadata: Metadata = Metadata()
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    environment: Environment = Environment()


def recognizes(document: Document) -> bool:
    return document.path.suffix.lower() == ".toml"


def _megabytes(size: str) -> int | None:
    found = re.match(r"([\d]+(?:\.\d+)?)\s*([kmg])", size.lower())
    return round(float(found[1]) * _MEGABYTES[found[2]]) if found else None


def _text(files: Tree) -> str:
    return _A_COMMENT.sub("", "\n".join(text_of(file) or "" for file in files.values()))


def _skill_in(text: str, skills: list[str]) -> str | None:
    return next((name for name in skills if re.search(rf"skills?/{re.escape(name)}\b", text)), None)


def _lacks(source: HarborTask, folder: Path, task: NewTask, skills: list[str]) -> Iterator[str]:
    if any(folder.glob("environment/docker-compose.y*ml")):
        yield "what its docker-compose file sets up, since a task has one plain container"
    if source.environment.gpus:
        yield "a GPU"
    if "test.sh" not in task.grader_files:
        yield "its verifier, tests/test.sh"
    if name := _skill_in(_text(task.grader_files), skills):
        yield f'a verifier that works without the skill "{name}"'
    if task.fields.get("image"):
        return
    if "Dockerfile" not in task.image_files:
        yield "its environment/Dockerfile"
        return
    dockerfile = _A_COMMENT.sub("", text_of(task.image_files["Dockerfile"]) or "")
    for line in dockerfile.replace("\\\n", " ").splitlines():
        if not line.startswith("RUN"):
            continue
        if name := _skill_in(line, skills):
            yield f'a Dockerfile that builds without the skill "{name}"'
    for path in " ".join(_COPIED.findall(dockerfile)).split():
        plain = path.strip("/") or "."
        # An address, a here-document and the folder itself are no files that could be missing.
        if "://" in path or "<<" in path or not plain.strip("./"):
            continue
        if not any((folder / "environment").glob(plain)):
            yield f'the file "environment/{path}"'


def read(document: Source) -> Found:
    source = document.validate(HarborTask)
    folder = document.path.resolve().parent
    finder = document.finder
    instruction = folder / "instruction.md"
    prompt = read_text(instruction).strip() if instruction.is_file() else ""
    if not prompt:
        raise document.error((), "a Harbor task needs its prompt in instruction.md beside it")
    task = NewTask(folder.name, prompt)
    machine = source.environment
    notes = []
    task.limit(
        seconds=source.agent.timeout_sec,
        memory_mb=machine.memory_mb or _megabytes(machine.memory),
        disk_mb=machine.storage_mb or _megabytes(machine.storage),
        **_LIMITS,
    )
    task.fields |= {"domain": source.metadata.category, "network": machine.allow_internet}
    task.fields["image"] = machine.docker_image
    if not machine.docker_image and (folder / "environment/Dockerfile").is_file():
        private = finder.filter_below(folder / "environment", folder)
        task.image_files = read_build_context(folder, "environment/Dockerfile", (), private)
    skills = [path.name for path in folder.glob("environment/skills/*") if path.is_dir()]
    if skills:
        notes.append("each environment/skills is kept out of its image; give it to `run --skill`")
    if (folder / "tests").is_dir():
        task.grader_files = finder.tree(folder / "tests", folder)
    # A value such as ${API_KEY} would come from the user's environment, which no sandbox gets.
    settings = source.verifier.env
    plain = (f"{name}={shlex.quote(text)} " for name, text in settings.items() if "${" not in text)
    command = f"{''.join(plain)}bash /tests/test.sh"
    task.check("verifier", files="tests", command=command, seconds=source.verifier.timeout_sec)
    tests = _text(task.grader_files)
    for name, text in settings.items():
        if "${" in text and name in tests:
            task.lacks.append(f"its verifier's ${name}")
    # If its Dockerfile or its verifier needs a file that was left out, it would fail in every arm.
    named = "\n".join([tests, _text(task.image_files)])
    for path in finder.left_out:
        if path.rstrip("/").rpartition("/")[2] in named:
            task.lacks.append(f'the file "{path}"')
    task.lacks += _lacks(source, folder, task, skills)
    if (folder / "solution/solve.sh").is_file():
        solution = finder.tree(folder / "solution", folder)
        if _skill_in(_text(solution), skills):
            notes.append(f"the solution of {task.id} uses its skill, so it is left out")
        else:
            task.solution_files = solution
    return Found([task], parsed=source, notes=notes)
