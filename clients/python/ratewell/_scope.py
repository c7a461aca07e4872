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
        """A renewal has found nothing left to renew, so its slots may be another's."""
        return self._lease.is_lost


def real_cost_of(reservation: Reservation | None) -> dict[str, Any]:
    """Work that never began costs nothing."""
    if reservation is None:
        return {"cost": 0}
    return {"cost": reservation.cost, "attributes": reservation.attributes}
