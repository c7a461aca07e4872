import os
import ssl
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict


class RatewellError(Exception):
    """No decision was reached. The message says why."""

    def __init__(self, message: str, status: int = 500) -> None:
        super().__init__(message)
        self.status = status
        """What the middleware answers."""


class RatewellUnavailableError(RatewellError):
    """Ratewell is unreachable or silent. It may still have charged the request."""

    may_have_run = False


class RatewellDeniedError(Exception):
    """The limits did not admit a scope's work, so it has not run."""

    def __init__(self, decision: "Decision") -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        if self.decision.reason == "blocked":
            return "denied by a block"
        return "denied by " + ", ".join(
            limit.name for limit in self.decision.limits if not (limit.allowed or limit.shadow)
        )


Algorithm = Literal[
    "sliding_log", "sliding_window", "fixed_window", "token_bucket", "gcra", "leaky_bucket"
]


class Embedded(TypedDict, total=False):
    rules: str | os.PathLike[str] | None
    store: str | None
    """A Redis URL. By default state is in the helper's memory, and on disk."""
    name: str | None
    """Says which processes share a helper and its state. By default, those in one folder."""


class Options(TypedDict, total=False):
    url: str | Sequence[str] | None
    """One or several, or unix:PATH. By default RATEWELL_URL, or else http://127.0.0.1:8080."""
    embedded: bool | Embedded
    """Runs Ratewell as a helper of this application, in place of a server at `url`."""
    token: str | None
    """For refund, reset and overrides. By default RATEWELL_ADMIN_TOKEN."""
    timeout: float
    """How many seconds Ratewell may stay silent. 1 by default."""
    on_unavailable: Literal["raise", "allow"]
    """With "allow", an unavailable Ratewell gives a degraded, allowed decision and no error."""
    ssl_context: ssl.SSLContext


class Request(TypedDict, total=False):
    attributes: Mapping[str, str | int | None]
    """What the rules match on and count by. None is left out."""
    key: str | int
    """Short for the attribute `key`."""
    cost: int
    limit: str
    """Keeps to the limit with this name."""
    rate: str
    """A limit of your own for `key`, such as "5/minute", in place of the rules."""
    burst: int
    algorithm: Algorithm
    name: str
    """Gives that limit a name, and state of its own."""
    reservation: str
    """A reservation's id. It must never come from a visitor."""
    ttl: str
    """How long that stays open unless it is renewed. "60s" by default."""


def reject_unknown(options: Mapping[str, object], known: Collection[str]) -> None:
    if unknown := options.keys() - known:
        raise TypeError(f"unknown option {min(unknown)!r}; expected one of: {', '.join(known)}")


@dataclass(frozen=True)
class LimitDecision:
    name: str
    allowed: bool
    limit: int
    remaining: int
    retry_after_ms: int | None
    reset_after_ms: int
    shadow: bool = False
    """Its verdict is only reported."""
    missing: str | None = None
    """The attribute whose absence made it deny."""
    used: int = 0
    """It can be above `limit`."""
    reason: str | None = None
    """Why it denies, if not for its quota alone: `blocked`, `lockout`, `too_many_reservations`."""


@dataclass(frozen=True)
class SkippedLimit:
    name: str
    missing: str
    """The attribute that the request lacks. It is empty under an exemption."""
    error: str | None = None
    reason: Literal["exempt"] | None = None


@dataclass(frozen=True)
class Decision:
    allowed: bool
    retry_after_ms: int | None = 0
    """0 if the cost fits, and None if it never can, or a block has no end."""
    delay_ms: int = 0
    """How long a leaky bucket wants an admitted request held."""
    degraded: bool = False
    """Redis, or under on_unavailable="allow" Ratewell itself, should have answered and did not."""
    limits: list[LimitDecision] = field(default_factory=list)
    skipped: list[SkippedLimit] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    """The RateLimit and Retry-After fields, for your own response."""
    reservation: str | None = None
    """The id of the reservation that the call has made."""
    applied: bool | None = None
    """For a renewal or a settlement: whether it changed anything."""
    reason: Literal["blocked"] | None = None
    """A block denies even where no limit applies, so `limits` may then be empty."""

    def __bool__(self) -> bool:
        """Otherwise `if ratewell.check(...)` would let everyone in."""
        return self.allowed
