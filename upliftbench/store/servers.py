"""Which model answered an experiment at each loopback address."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from upliftbench.spec.experiment import PlanConfig, Setup
from upliftbench.spec.model import ModelSpec
from upliftbench.store.database import Database

ModelRole = Literal["model", "counterpart", "judge"]


class Server(NamedTuple):
    address: str
    listed: str
    """The model in its own listing, which llama.cpp and vLLM give. Otherwise empty."""
    answers: str
    """The model that its replies name."""
    own: bool = True
    """Whether that is the model whose trials or grades the experiment holds."""

    @property
    def name(self) -> str:
        return self.listed or self.answers

    def has_model_of(self, other: "Server") -> bool:
        """Whether both serve one model.

        Listings decide where both have one, since a reply may only repeat the name that was asked
        for.
        """
        if self.listed and other.listed:
            return self.listed == other.listed
        return self.answers == other.answers


def roles_of(setup: Setup, config: PlanConfig) -> Iterator[tuple[ModelRole, ModelSpec]]:
    """Yield each of a plan's models that is on loopback, with its role."""
    called: list[tuple[ModelRole, ModelSpec | None]] = [
        ("model", setup.model),
        ("counterpart", setup.counterpart),
    ]
    called += [("judge", judge) for judge in config.judges]
    return ((role, spec) for role, spec in called if spec and spec.is_on_loopback)


def servers_of(db: Database, experiment: str, role: ModelRole, spec: ModelSpec) -> list[Server]:
    rows = db.rows(
        "SELECT address, listed, answers, own FROM servers"
        " WHERE (experiment, role, model, served_by) = (?, ?, ?, ?) ORDER BY own DESC",
        experiment,
        role,
        spec.id,
        spec.served_by or "",
    )
    return [Server(address, listed, answers, bool(own)) for address, listed, answers, own in rows]


def has_servers(db: Database, role: ModelRole, spec: ModelSpec) -> bool:
    """Whether any experiment has met a model of this name."""
    return bool(db.rows("SELECT 1 FROM servers WHERE role = ? AND model = ?", role, spec.id))


def put_server(
    db: Database, experiment: str, role: ModelRole, spec: ModelSpec, server: Server
) -> None:
    db.rows(
        "INSERT OR REPLACE INTO servers VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        experiment,
        role,
        spec.id,
        spec.served_by or "",
        *server,
    )


def copy_servers(source: Database, target: Database, experiment: str) -> None:
    """Copy the record of an experiment's servers.

    Other experiments' foreign servers are copied too, since one of them may be what leads to this
    experiment.
    """
    for row in source.rows("SELECT * FROM servers WHERE experiment = ? OR NOT own", experiment):
        target.rows("INSERT OR IGNORE INTO servers VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
