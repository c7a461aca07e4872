"""The calls on overrides. They travel alone, and `on_unavailable` never answers for them."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from ._override import Action, Override, fields_of, override_of
from ._steps import Steps
from ._transport import Transport

ROUTE = "v1/overrides"
MOST_IN_A_PAGE = 1000


def set_override(
    transport: Transport, action: Action, request: Mapping[str, Any]
) -> Steps[Override]:
    answer = yield from transport.administer("POST", ROUTE, fields_of(action, request))
    return override_of(answer.holding("id"))


def _page_of(transport: Transport, count: int, after: str | None) -> Steps[dict[str, Any]]:
    query = f"count={count}" + ("" if after is None else f"&after={quote(str(after), safe='')}")
    return (yield from transport.administer("GET", f"{ROUTE}?{query}")).holding("overrides")


def list_overrides(transport: Transport) -> Steps[list[Override]]:
    found: list[Override] = []
    after = None
    while True:
        page = yield from _page_of(transport, MOST_IN_A_PAGE, after)
        found += map(override_of, page["overrides"])
        if (after := page["next"]) is None:
            return found


def lift_override(transport: Transport, id: str) -> Steps[Override | None]:
    # A proxy may decode a path and resolve its dots, so escaping is not enough for these.
    if not isinstance(id, str) or re.search(r"^\.*$|/", id):
        raise TypeError("lift takes an override's id")
    answer = yield from transport.administer("DELETE", f"{ROUTE}/{quote(id, safe='')}")
    if answer.status != 404:
        return override_of(answer.holding("id"))
    # A wrong URL is a 404 too, and must not pass for an override that has gone.
    yield from _page_of(transport, 1, None)
    return None
