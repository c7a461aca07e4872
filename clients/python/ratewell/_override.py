"""Overrides, as an application asks for them and as it gets them back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypedDict

from typing_extensions import Required

from ._types import reject_unknown

Action = Literal["block", "exempt", "rate"]


class _CommonFields(TypedDict, total=False):
    attributes: Mapping[str, str | int]
    """`ip` may be a range."""
    key: str | int
    """Short for the attribute `key`."""
    for_: str | None
    """Such as "1h" or "1500ms". By default it holds until it is lifted."""
    note: str | None
    """Up to 200 bytes."""


class OverrideRequest(_CommonFields, total=False):
    """Whom an override is for, and for how long. It needs attributes, a limit, or both."""

    limit: str
    """Keeps it to the limit with this name."""


class RateOverrideRequest(_CommonFields, total=False):
    limit: Required[str]
    rate: Required[str | int]
    """Such as "5000/month", with the limit's own period, or a bare count."""
    burst: int | None


@dataclass(frozen=True)
class Override:
    id: str
    """What `lift` takes."""
    action: Action
    subject: str
    """Its attributes, masked as on the dashboard."""
    limit: str | None
    rate: str | None
    burst: int | None
    note: str | None
    created: datetime
    ends: datetime | None
    """None if it holds until it is lifted."""
    ends_in_ms: int | None


def fields_of(action: Action, request: Mapping[str, Any]) -> dict[str, Any]:
    """What the server takes."""
    known = RateOverrideRequest if action == "rate" else OverrideRequest
    reject_unknown(request, known.__annotations__)
    attributes = {**(request.get("attributes") or {})}
    if "key" in request:
        attributes["key"] = request["key"]
    for name, value in attributes.items():
        # A check leaves such a value out. Here, that would block or exempt everyone else too.
        if value in (None, ""):
            raise TypeError(f"the override's {name!r} has no value")
    fields = {name.rstrip("_"): str(value) if name == "rate" else value
              for name, value in request.items() if name != "key" and value is not None}
    return fields | {"action": action, "attributes": attributes}


def _time_of(text: str) -> datetime:
    """Python 3.10 reads no Z, and only a fraction of three or six digits."""
    padded = re.sub(r"\.\d+", lambda fraction: fraction[0].ljust(7, "0")[:7], text)
    return datetime.fromisoformat(padded.replace("Z", "+00:00"))


def override_of(sent: dict[str, Any]) -> Override:
    return Override(sent["id"], sent["action"], sent["subject"], sent.get("limit"),
                    sent.get("rate"), sent.get("burst"), sent.get("note"),
                    _time_of(sent["created"]), sent["ends"] and _time_of(sent["ends"]),
                    sent["ends_in_ms"])
