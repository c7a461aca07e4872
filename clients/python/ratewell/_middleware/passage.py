import re
from collections.abc import MutableMapping
from http import HTTPStatus
from typing import Any

from .._transport import Result


KEY = "ratewell.passage"


def _remaining_in(standing: str) -> int:
    return int(re.split("[;=]", standing)[2])


def _standings_by_policy(headers: dict[str, str]) -> dict[str, str]:
    if "ratelimit" not in headers:
        return {}
    return dict(zip(headers["ratelimit-policy"].split(", "), headers["ratelimit"].split(", ")))


def _merged(earlier: dict[str, str], later: dict[str, str], is_denial: bool) -> dict[str, str]:
    """Lists the limits of both. Where only one can be shown, it is the one that holds back most."""
    left = "x-ratelimit-remaining"
    keeps_earlier = left in earlier and left in later and int(earlier[left]) < int(later[left])
    merged = later | earlier if keeps_earlier and not is_denial else earlier | later

    standings = _standings_by_policy(earlier)
    for policy, standing in _standings_by_policy(later).items():
        shown = standings.get(policy)
        if not shown or is_denial or _remaining_in(standing) <= _remaining_in(shown):
            standings[policy] = standing
    if standings:
        merged["ratelimit-policy"] = ", ".join(standings)
        merged["ratelimit"] = ", ".join(standings.values())
    return merged


def problem_of(status: int) -> dict[str, object]:
    return {"title": HTTPStatus(status).phrase, "status": status}


def receipts_of(request: MutableMapping[str, Any], destination: str) -> str | None:
    """What earlier gates have taken there for this request."""
    passage: Passage | None = request.get(KEY)
    return passage.receipts.get(destination) if passage else None


class Passage:
    """What the gates have made of one request so far."""

    def __init__(self) -> None:
        self.headers: dict[str, str] = {}
        self.receipts: dict[str, str] = {}
        self.problem: dict[str, object] | None = None
        """The body of a 429, once it is denied."""

    @staticmethod
    def of(request: MutableMapping[str, Any]) -> "Passage":
        """From an ASGI scope or a WSGI environment."""
        passage: Passage = request.get(KEY) or request.setdefault(KEY, Passage())
        return passage

    def record(self, destination: str, result: Result) -> None:
        later, is_denial = result["headers"], not result["allowed"]
        self.headers = _merged(self.headers, later, is_denial) if self.headers else later
        self.receipts[destination] = self.receipts.get(destination, "") + result["receipt"]
        if is_denial:
            self.problem = {
                "type": "https://iana.org/assignments/http-problem-types#quota-exceeded",
                **problem_of(429),
                "violated-policies": [limit["name"] for limit in result["limits"]
                                      if not limit["allowed"] and not limit.get("shadow")],
            }
            if "reason" in result:
                self.problem["reason"] = result["reason"]
