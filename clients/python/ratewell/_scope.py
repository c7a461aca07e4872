import time
from typing import Any

from ._leases import Lease
from ._types import Decision


class Reservation:
    """What a scope's work is given.

    Set `cost`, or one of the `attributes` that holds a cost, to settle at the real cost.
    """

    def __init__(self, decision: Decision, lease: Lease) -> None:
        self.decision = decision
        self.cost: int | None = None
        self.attributes: dict[str, str | int | None] = dict(lease.request.get("attributes") or {})
        self._lease = lease

    @property
    def is_lost(self) -> bool:
        """It could not be renewed in time, so its slots may be another's."""
        return not self._lease.is_empty and time.monotonic() >= self._lease.expires_at


def real_cost_of(reservation: Reservation | None, lease: Lease) -> dict[str, Any]:
    """Work that never began costs nothing."""
    if reservation is None:
        return {"cost": 0}
    attributes = {**(lease.request.get("attributes") or {}), **reservation.attributes}
    return {"cost": reservation.cost} | ({"attributes": attributes} if attributes else {})
