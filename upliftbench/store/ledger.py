"""The money ledger. A charge stands at its worst case until it is settled, across resumes."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from upliftbench.models.faults import OverBudget, Stopped
from upliftbench.spec.base import exact_dollars
from upliftbench.spec.records import new_id
from upliftbench.store.database import Database


class Spending(NamedTuple):
    usd: float
    unsettled_usd: float
    calls: int


def spending(db: Database, experiment: str, shard: tuple[int, int] = (1, 1)) -> Spending:
    """Add up an experiment's charges.

    A shard counts its own, and an equal share of those made with another number of shards.
    """
    index, count = shard
    [row] = db.rows(
        """SELECT total(share * coalesce(settled, reserved)),
                  total(share * reserved * (settled IS NULL)), count(*)
           FROM (SELECT charges.usd AS reserved, settlements.usd AS settled,
                        CASE WHEN shards = ? THEN shard = ? ELSE 1.0 / ? END AS share
                 FROM charges LEFT JOIN settlements ON charge = id WHERE experiment = ?)""",
        count,
        index,
        count,
        experiment,
    )
    return Spending(*row)


class StoredLedger:
    """A ledger in the run database. `others` are its experiments that draw on the same cap."""

    def __init__(
        self,
        db: Database,
        experiment: str,
        cap: float | None,
        shard: tuple[int, int],
        stop: threading.Event,
        others: Sequence[str] = (),
    ) -> None:
        self._db = db
        self._stop = stop
        index, shards = shard
        self._owner = {"experiment": experiment, "shard": index, "shards": shards}
        self._cap = None if cap is None else cap / shards
        self._open: dict[str, float] = {}
        self._settled = threading.Condition()
        self.spent = sum(spending(db, name, shard).usd for name in {experiment, *others})

    def reserve(self, usd: float) -> str:
        charge = new_id()
        with self._settled:
            # Calls in flight nearly always cost less than was reserved, so room may yet come.
            while self._cap is not None and self.spent + sum(self._open.values()) + usd > self._cap:
                if self.spent + usd > self._cap:
                    raise OverBudget(
                        f"the next call could cost ${usd:.4f}, and ${self.spent:.4f} of the "
                        f"{exact_dollars(self._cap)} cap is spent; raise --max-cost to go on"
                    )
                self._settled.wait(0.1)
                if self._stop.is_set():
                    raise Stopped
            self._open[charge] = usd
        try:
            self._db.insert("charges", {"id": charge, **self._owner, "usd": usd})
        except BaseException:
            self.settle(charge, None)
            raise
        return charge

    def settle(self, charge: str, usd: float | None) -> None:
        try:
            if usd is not None:
                self._db.insert("settlements", {"charge": charge, "usd": usd})
        finally:
            with self._settled:
                reserved = self._open.pop(charge, None)
                if reserved is not None:
                    self.spent += reserved if usd is None else usd
                self._settled.notify_all()
