"""The caps on one trial. They stand apart from tasks, so that `probe` need not load those."""

from pydantic import Field

from upliftbench.spec.base import Authored

# Ids and locks leave a limit out at the default that it was released with. Never edit these: a new
# default must give new ids.
_FIRST_LIMITS = {
    "turns": 30,
    "seconds": 900,
    "tokens": 1_000_000,
    "output_tokens": 4096,
    "disk_mb": 4000,
    "memory_mb": 4000,
    "processes": 1000,
}


class Limits(Authored):
    """Caps on one trial. A trial that hits one scores 0."""

    turns: int = Field(30, ge=1, description="Model calls.")
    seconds: float = Field(900, gt=0, description="Back-off waits do not count.")
    tokens: int = Field(1_000_000, ge=1, description="Input and output of all calls together.")
    output_tokens: int = Field(4096, ge=1, description="One reply, without its reasoning.")
    disk_mb: int = Field(4000, ge=1, description="The workspace, home and temporary folders.")
    memory_mb: int = Field(4000, ge=1, description="All processes of a command together.")
    processes: int = Field(1000, ge=10, description="At one time.")

    @property
    def in_ids(self) -> dict[str, float]:
        return {name: value for name, value in self if value != _FIRST_LIMITS[name]}

    def overridden_by(self, other: "Limits") -> "Limits":
        return Limits(**self.model_dump(exclude_unset=True) | other.model_dump(exclude_unset=True))
