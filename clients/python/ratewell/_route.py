import os
from collections.abc import Callable

from ._answer import Answer, parsed
from ._endpoint import Endpoint, Fault, Message
from ._helper import Helper
from ._steps import Steps
from ._types import Options, RatewellError, RatewellUnavailableError

MOST_CLOSED_CONNECTIONS = 16
# A helper may be leaving just as we find it.
TRIES_OF_A_HELPER = 3


def _urls_of(options: Options) -> list[str]:
    given = options.get("url") or os.environ.get("RATEWELL_URL") or "http://127.0.0.1:8080"
    urls = given.split(",") if isinstance(given, str) else given
    return [url.strip() for url in urls if url.strip()] or [""]


class Route:
    """Takes a message to a server that will have it. One that may have run is never sent again."""

    def __init__(self, options: Options) -> None:
        embedded = options.get("embedded")
        if embedded == {}:
            embedded = True
        if embedded and options.get("url"):
            raise TypeError("give url or embedded, not both")
        if embedded and not isinstance(embedded, bool | dict):
            raise TypeError('embedded must be True, or like {"rules": ..., "store": ...}')
        self._helper = Helper({} if embedded is True else embedded) if embedded else None
        urls = [f"unix:{self._helper.socket_path}"] if self._helper else _urls_of(options)
        self._endpoints = [Endpoint(url, options.get("ssl_context")) for url in urls]
        self._current = 0
        self.destination = ",".join(sorted(urls))
        """The same for routes to the same servers."""

    def send(
        self, message: Message, on_all_failed: Callable[[RatewellError], None] = lambda _: None
    ) -> Steps[Answer]:
        """`on_all_failed` hears of a failure after which there is no other server to try."""
        causes: dict[str, str] = {}
        position, refusals, closures = self._current, 0, 0
        while True:
            endpoint = self._endpoints[position]
            if self._helper and (refusals or not self._helper.is_attached()):
                yield self._helper.attach
            try:
                status, content = yield from endpoint.send(message)
                return Answer(endpoint.name, status, parsed(content))
            except Fault as fault:
                if fault.fate == "closed" and (closures := closures + 1) <= MOST_CLOSED_CONNECTIONS:
                    continue
                self._current = position = (position + 1) % len(self._endpoints)
                causes[endpoint.name] = f"Ratewell at {endpoint.name} is unreachable: {fault}"
                if fault.fate != "lost" and (refusals := refusals + 1) < self._most_tries(fault):
                    continue
                error = RatewellUnavailableError("; ".join(causes.values()), 503)
                error.may_have_run = fault.fate == "lost"
                can_restart = self._helper and not self._helper.is_attached()
                if len(causes) == len(self._endpoints) and not can_restart:
                    on_all_failed(error)
                raise error from fault.__cause__

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.close()
        if self._helper:
            self._helper.release()

    def _most_tries(self, fault: Fault) -> int:
        if not self._helper:
            return len(self._endpoints)
        return 1 if fault.fate == "silent" and self._helper.is_attached() else TRIES_OF_A_HELPER
