import weakref

from .._batcher import Batcher
from .._leases import Lease, Leases


class Slots:
    """What a request holds under concurrency limits. To free them again does nothing."""

    def __init__(self, leases: Leases, batcher: Batcher, lease: Lease) -> None:
        self._leases, self._batcher, self._lease = leases, batcher, lease
        # A framework may drop a response without closing it, and they must not be renewed for ever.
        weakref.finalize(self, leases.settle_soon, lease)

    def free(self) -> None:
        self._leases.settle(self._lease)

    async def free_async(self) -> None:
        await self._leases.settle_async(self._batcher, self._lease)
