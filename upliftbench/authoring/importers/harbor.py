"""A Harbor or SkillsBench task: task.toml, instruction.md, environment/ and tests/."""

import math
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, field_validator

from upliftbench.authoring.importers.base import Foreign, Found, NewTask, Source, under
from upliftbench.files.documents import Document, read_text
from upliftbench.render.plain import listed, one_line
from upliftbench.spec.checks import IMAGES_FOLDER
from upliftbench.spec.tree import File, Tree, text_of
from upliftbench.tasks.fixtures import read_build_context

# Harbor caps only the time, so our other caps are set well out of the way.
_LIMITS = {"turns": 200, "tokens": 10_000_000, "output_tokens": 16_000}
_MEGABYTES = {"k": 1e-3, "m": 1, "g": 1e3}
_COPIED = re.compile(r"^\s*(?:COPY|ADD)\s+((?:[^\s\[-]\S*[ \t]+)+)\S+\s*$", re.M | re.I)
_A_COMMENT = re.compile(r"^\s*#.*", re.M)
# Harbor shows no agent these opening lines, which mark a benchmark's text.
_CANARY = re.compile(r"<!--.*canary.*-->|#.*canary.*", re.I)
_FROM_THE_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_COMPOSE = "docker-compose.y*ml"

Hosts = bool | tuple[str, ...]
"""What a network reaches: every host, none, or these."""


class Metadata(Foreign):
    model_config = ConfigDict(extra="ignore")  # authors, tags and the like

    category: str | None = None


class Networked(Foreign):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: list[str] = []

    @property
    def hosts(self) -> Hosts | None:
        """None leaves the choice to the environment."""
        if self.network_mode == "allowlist":
            return tuple(self.allowed_hosts) or False
        return None if self.network_mode is None else self.network_mode == "public"


class Healthcheck(Foreign):
    command: str
    interval_sec: float = 5
    timeout_sec: float = 30
    start_period_sec: float = 0
    start_interval_sec: object = None
    retries: int = 3


class Environment(Networked):
    harmless: ClassVar = {"cpus", "gpu_types", "build_timeout_sec", "skills_dir"}

    docker_image: str | None = None
    os: str = "linux"
    allow_internet: bool = True
    gpus: int = 0
    memory_mb: int | None = None
    memory: str = ""
    storage_mb: int | None = None
    storage: str = ""
    env: dict[str, str] = {}
    workdir: str | None = None
    healthcheck: Healthcheck | None = None
    mcp_servers: list[object] = []

    @property
    def hosts(self) -> Hosts:
        own = super().hosts
        return self.allow_internet if own is None else own


class Agent(Networked):
    timeout_sec: float | None = None
    user: str | None = None


class Hook(Foreign):
    harmless: ClassVar = {"timeout_sec", "service"}

    command: str


class Verifier(Agent):
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Hook] = []

    @property
    def mode(self) -> str | None:
        return self.environment_mode or ("separate" if self.environment else None)


class Artifact(Foreign):
    harmless: ClassVar = {"destination", "service"}  # Another service needs docker-compose.

    source: str
    exclude: list[str] = []


Artifacts = list[Annotated[Artifact, under("source")]]


class Step(Foreign):
    name: str = ""
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    min_reward: float | dict[str, float] = {}
    healthcheck: Healthcheck | None = None
    artifacts: Artifacts = []

    @field_validator("name")
    @classmethod
    def _is_one_folder(cls, name: str) -> str:
        if not re.fullmatch(r"[^/\\.\0][^/\\\0]*", name):
            raise ValueError("a step's name is that of its folder in steps/")
        return name


class Solution(Foreign):
    env: dict[str, str] = {}


class HarborTask(Foreign):
    harmless: ClassVar = {"task", "source"}

    solution: Solution = Solution()
    metadata: Metadata = Metadata()
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    environment: Environment = Environment()
    artifacts: Artifacts = []
    steps: list[Step] = []
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"


def recognizes(document: Document) -> bool:
    return document.path.suffix.lower() == ".toml"


def _megabytes(size: str) -> int | None:
    found = re.match(r"(\d+(?:\.\d+)?)\s*([kmg])", size.lower())
    return round(float(found[1]) * _MEGABYTES[found[2]]) if found else None


def _uncommented(files: Tree) -> str:
    """Join the files' texts, without their lines of comment."""
    return _A_COMMENT.sub("", "\n".join(text_of(file) or "" for file in files.values()))


def _hosts_of(own: Networked, shared: Networked) -> Hosts | None:
    """A step's own network takes the place of the one that all steps share."""
    return shared.hosts if own.hosts is None else own.hosts


def _within(folder: str, tree: Tree) -> Tree:
    return {f"{folder}/{name}": file for name, file in tree.items()}


def _interpreter(script: str) -> str:
    """Harbor runs a script by its first line."""
    first = script.partition("\n")[0].strip()
    is_plain = re.fullmatch(r"#!\s*\S*/(?:env +)?bash", first) or not first.startswith("#!")
    return "bash" if is_plain else shlex.join(first[2:].split())


def _command(path: str, script: str, env: Mapping[str, str]) -> str:
    assignments = "".join(f"{name}={shlex.quote(text)} " for name, text in env.items())
    return f"{assignments}{_interpreter(script)} {path}"


def _is_from_the_host(value: str) -> bool:
    """Whether the value is a ${NAME} with no default."""
    found = _FROM_THE_HOST.fullmatch(value)
    return found is not None and found[2] is None


def _waiting_for(check: Healthcheck | None) -> list[str]:
    """Return shell lines that wait until the check passes."""
    if not check:
        return []
    pause = max(check.interval_sec, 0.1)
    tries = check.retries + math.ceil(min(check.start_period_sec, 3600) / pause)
    probe = f"timeout {check.timeout_sec:g} bash -c {shlex.quote(check.command)}"
    return [f"for _ in {{1..{tries}}}; do {probe} && exit; sleep {pause:g}; done; exit 1"]


class _Reader:
    """Fills in one task from its folder."""

    def __init__(self, document: Source) -> None:
        self.document = document
        self.source = document.validate(HarborTask)
        self.folder = document.path.resolve().parent
        self.steps = self.source.steps or [Step()]
        prompt, *follow_ups = map(self._instruction, self.steps)
        self.task = NewTask(self.folder.name, prompt, fields={"follow_ups": follow_ups})
        self.skills = [one.name for one in self.folder.glob("environment/skills/*") if one.is_dir()]
        self.notes: list[str] = []

    def _place(self, step: Step, name: str) -> Path:
        return self.folder / "steps" / step.name / name if step.name else self.folder / name

    def _tree(self, folder: Path) -> Tree:
        found = self.document.finder.find(".", [folder], self.folder)
        return self.document.finder.tree(found, self.folder) if found and found.is_dir() else {}

    def _instruction(self, step: Step) -> str:
        path = self._place(step, "instruction.md")
        lines = read_text(path).strip().splitlines() if path.is_file() else []
        while lines and _CANARY.fullmatch(lines[0].strip()):
            lines.pop(0)
        if text := "\n".join(lines).strip():
            return text
        name = path.relative_to(self.folder).as_posix()
        raise self.document.error((), f"a Harbor task needs its prompt in {name} beside it")

    def _skill_in(self, text: str) -> str | None:
        named = (name for name in self.skills if re.search(rf"skills?/{re.escape(name)}\b", text))
        return next(named, None)

    def _variables(self, env: Mapping[str, str], whose: str) -> dict[str, str]:
        """No sandbox gets the user's variables, so ${NAME} is only ever its default."""
        values = {}
        for name, text in env.items():
            if _is_from_the_host(text):
                self.task.lacks.append(f"{whose} ${one_line(name)}")
            else:
                with_default = _FROM_THE_HOST.fullmatch(text)
                values[name] = with_default[2] if with_default else text
        return values

    def _network(self, default: Hosts, *phases: Hosts | None) -> bool:
        """Return whether a container gets the network, which it has throughout or not at all.

        `default` is the environment's, and holds for each phase that chooses none.
        """
        allowed = {default if hosts is None else hosts for hosts in phases}
        is_always_on = {default, *allowed} == {True}
        if some := next((hosts for hosts in allowed if isinstance(hosts, tuple)), None):
            self.task.lacks.append(f"a network that reaches only {listed(some)}")
        elif True in allowed and not is_always_on:
            self.task.lacks.append("a network that is on for only a part of the trial")
        return is_always_on

    def _is_separate(self, step: Step) -> bool:
        return (step.verifier.mode or self.source.verifier.mode) == "separate"

    def _verifiers_hosts(self, step: Step) -> Hosts | None:
        return _hosts_of(step.verifier, self.source.verifier)

    def read_agent(self) -> None:
        source, task = self.source, self.task
        machine = source.environment
        seconds = [step.agent.timeout_sec or source.agent.timeout_sec for step in self.steps]
        task.limit(
            seconds=sum(filter(None, seconds)) if all(seconds) else None,
            memory_mb=machine.memory_mb or _megabytes(machine.memory),
            disk_mb=machine.storage_mb or _megabytes(machine.storage),
            **_LIMITS,
        )
        users = [step.agent.user or source.agent.user for step in self.steps]
        if len(set(users)) > 1:
            task.lacks.append("an agent whose user changes between steps")
        agents = [_hosts_of(step.agent, source.agent) for step in self.steps]
        shared = [self._verifiers_hosts(s) for s in self.steps if not self._is_separate(s)]
        task.fields |= {
            "domain": source.metadata.category,
            "network": self._network(machine.hosts, *agents, *shared),
            "env": self._variables(machine.env, "its"),
            "user": users[0],
            "workdir": machine.workdir or IMAGES_FOLDER,
            "setup": "\n".join(_waiting_for(machine.healthcheck)) or None,
        }

    def _check_machine(self, machine: Environment, folder: Path) -> None:
        needs = {
            "what its docker-compose file sets up, since a task has one plain container": any(
                folder.glob(_COMPOSE)
            ),
            "a GPU": machine.gpus,
            "its MCP servers": machine.mcp_servers,
            "a Windows container": machine.os.lower() != "linux",
        }
        self.task.lacks += [what for what, is_needed in needs.items() if is_needed]
        self.task.lack_unread_keys(machine)
        if machine.healthcheck:
            self.task.lack_unread_keys(machine.healthcheck)

    def _own_files(self) -> Tree:
        """The files of environment/ that no Dockerfile takes, without its skills."""
        files = self._tree(self.folder / "environment")
        return {name: file for name, file in files.items() if not name.startswith("skills/")}

    def read_image(self) -> None:
        task, folder = self.task, self.folder
        machine = self.source.environment
        self._check_machine(machine, folder / "environment")
        has_dockerfile = (folder / "environment/Dockerfile").is_file()
        task.fields["image"] = machine.docker_image
        if machine.docker_image and not has_dockerfile:
            task.fixture = self._own_files()
        elif not machine.docker_image and has_dockerfile:
            private = self.document.finder.filter_below(folder / "environment", folder)
            task.image_files = read_build_context(folder, "environment/Dockerfile", (), private)
            task.lacks += self._missing_from_the_build()
        elif not machine.docker_image:
            task.lacks.append("its environment/Dockerfile")
        if self.skills:
            self.notes.append(
                "each environment/skills is kept out of its image; give it to `run --skill`"
            )

    def _missing_from_the_build(self) -> Iterator[str]:
        if "Dockerfile" not in self.task.image_files:
            yield "its environment/Dockerfile"
            return
        dockerfile = _A_COMMENT.sub("", text_of(self.task.image_files["Dockerfile"]) or "")
        for line in dockerfile.replace("\\\n", " ").splitlines():
            if line.startswith("RUN") and (name := self._skill_in(line)):
                yield f'a Dockerfile that builds without the skill "{name}"'
        for path in " ".join(_COPIED.findall(dockerfile)).split():
            plain = path.strip("/") or "."
            # An address, a here-document and the folder itself are no files that could be missing.
            if "://" in path or "<<" in path or not plain.strip("./"):
                continue
            if not any((self.folder / "environment").glob(plain)):
                yield f'the file "environment/{path}"'

    def _tests(self, step: Step) -> tuple[Tree, str | None]:
        """Return the files that a step's verifier gets, and the image that it names."""
        layers = [(self.source.verifier, self.folder / "tests")]
        if step.name:
            layers.append((step.verifier, self._place(step, "tests")))
        files: dict[str, File] = {}
        for _, folder in layers:
            files |= self._tree(folder)
        if self._is_separate(step):
            # The nearest layer that defines an image holds all of its tests.
            for verifier, folder in reversed(layers):
                image = verifier.environment.docker_image if verifier.environment else None
                if image or (folder / "Dockerfile").is_file() or any(folder.glob(_COMPOSE)):
                    return self._tree(folder), image
        return files, None

    def _separate(self, step: Step, image: str | None) -> dict[str, object]:
        source = self.source
        machine = step.verifier.environment or source.verifier.environment or source.environment
        self._check_machine(machine, self._place(step, "tests"))
        copies = [
            {"path": f"/{one.source.lstrip('/')}", "exclude": one.exclude}
            for one in source.artifacts + step.artifacts
        ]
        return {
            "copies": copies,
            "image": image,
            "workdir": machine.workdir or IMAGES_FOLDER,
            "env": self._variables(machine.env, "its verifier's"),
            "network": self._network(machine.hosts, self._verifiers_hosts(step)),
        }

    def _verification(self, step: Step) -> tuple[dict[str, object], Tree]:
        """Return the fields of a step's verifier check, and the files of its tests."""
        task = self.task
        shared, own = self.source.verifier, step.verifier
        tests, image = self._tests(step)
        if not (image or "test.sh" in tests):
            task.lacks.append("its verifier, tests/test.sh")
        if name := self._skill_in(_uncommented(tests)):
            task.lacks.append(f'a verifier that works without the skill "{name}"')
        script = text_of(tests["test.sh"]) if "test.sh" in tests else None
        env = self._variables(shared.env | own.env, "its verifier's")
        hooks = shared.collect + own.collect
        task.lack_unread_keys(step, step.agent, own, *hooks, *step.artifacts)
        how = {
            "command": _command("/tests/test.sh", script or "", env),
            "seconds": own.timeout_sec or shared.timeout_sec,
            "user": own.user or shared.user,
            "collect": [hook.command for hook in hooks],
            "separate": self._separate(step, image) if self._is_separate(step) else None,
        }
        return {key: value for key, value in how.items() if value}, tests

    def read_verifier(self) -> None:
        source, task = self.source, self.task
        task.lack_unread_keys(source, source.agent, source.verifier, *source.artifacts)
        if any(self.folder.rglob(".harborignore")):
            task.lacks.append("its tests and solution without what .harborignore leaves out")
        if not source.steps:
            how, task.grader_files = self._verification(Step())
            task.check("verifier", files="tests", **how)
            return
        steps = []
        for step in source.steps:
            how, tests = self._verification(step)
            laid = self._tree(self._place(step, "workdir"))
            task.grader_files = {
                **task.grader_files,
                **_within(f"{step.name}/tests", tests),
                **_within(f"{step.name}/workdir", laid),
            }
            setup = ['bash "$PWD/setup.sh"'] if "setup.sh" in laid else []
            setup += _waiting_for(step.healthcheck)
            floors = step.min_reward
            how["min_reward"] = floors if isinstance(floors, dict) else {"reward": floors}
            steps.append({"name": step.name, "setup": "\n".join(setup) or None, **how})
        task.check("verifier", files="tests", steps=steps, score=source.multi_step_reward_strategy)

    def read_solution(self) -> None:
        trees = {step.name: self._tree(self._place(step, "solution")) for step in self.steps}
        if not all("solve.sh" in tree for tree in trees.values()):
            return
        files: dict[str, File] = {}
        for name, tree in trees.items():
            files |= _within(name, tree) if name else tree
        settings = self.source.solution.env
        if self._skill_in(_uncommented(files)):
            self.notes.append(f"the solution of {self.task.id} uses its skill, so it is left out")
        elif any(map(_is_from_the_host, settings.values())):
            self.notes.append(f"the solution of {self.task.id} needs a key, so it is left out")
        else:
            script = text_of(trees[self.steps[0].name]["solve.sh"]) or ""
            env = self._variables(settings, "its solution's")
            self.task.solution_files = files
            self.task.solution_script = _command("/solution/solve.sh", script, env)

    def lack_private_files(self) -> None:
        """Add to `lacks` each private file that the task names, since every arm would fail."""
        task = self.task
        scripts = [_uncommented(task.grader_files), _uncommented(task.image_files)]
        named = "\n".join([task.prompt, *scripts])
        for path in self.document.finder.left_out:
            if path.rstrip("/").rpartition("/")[2] in named:
                task.lacks.append(f'the file "{path}"')


def read(document: Source) -> Found:
    reader = _Reader(document)
    reader.read_agent()
    reader.read_image()
    reader.read_verifier()
    reader.lack_private_files()
    reader.read_solution()
    return Found([reader.task], parsed=reader.source, notes=reader.notes)
