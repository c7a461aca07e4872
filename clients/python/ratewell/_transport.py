"""Calls as the lines of a batch, and its results as decisions."""

import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._answer import Answer
from ._endpoint import Message, batch_of
from ._route import Route
from ._steps import Steps, run
from ._types import (
    Decision,
    LimitDecision,
    Options,
    RatewellError,
    RatewellUnavailableError,
    SkippedLimit,
    reject_unknown,
)

Result = dict[str, Any]
"""A decision as the server sends it."""


def _as_dict(value: object) -> dict[object, object]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a request holds strings and integers, not a {type(value).__name__}")


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=_as_dict).encode

Call = tuple[str, str | None]
"""A line of a batch, and the name of its call."""

NEED_THE_TOKEN = frozenset(("refund", "reset"))
SAFE_TO_REPEAT = frozenset(("reserve", "renew", "settle"))
MOST_REPEATS = 2


def call_of(fields: dict[str, Any]) -> Call:
    return _encode(fields), fields.get("call")


def decision_of(result: Result) -> Decision:
    limits = [
        LimitDecision(each["name"], each["allowed"], each["limit"], each["remaining"],
                      each["retry_after_ms"], each["reset_after_ms"], each.get("shadow", False),
                      each.get("missing"), each["used"], each.get("reason"))
        for each in result["limits"]
    ]
    skipped = [
        SkippedLimit(each["name"], each["missing"], each.get("error"), each.get("reason"))
        for each in result["skipped"]
    ]
    return Decision(result["allowed"], result["retry_after_ms"], result["delay_ms"],
                    result["degraded"], limits, skipped, result["headers"],
                    result.get("reservation"), result.get("applied"), result.get("reason"))


class Transport:
    """Thread-safe. It keeps its connections, and no call ever counts twice."""

    def __init__(self, options: Options) -> None:
        reject_unknown(options, Options.__annotations__)
        self.timeout = options.get("timeout", 1.0)
        self._on_unavailable = options.get("on_unavailable", "raise")
        token = (options.get("token") or os.environ.get("RATEWELL_ADMIN_TOKEN", "")).strip()
        if self._on_unavailable not in ("raise", "allow"):
            raise ValueError('on_unavailable must be "raise" or "allow"')
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < 2_000_000):
            raise ValueError("timeout must be a number of seconds above 0")
        if not token.isprintable():
            raise ValueError("the token must be one line of text")
        self._authorization = f"Authorization: Bearer {token}\r\n".encode() if token else b""
        self._has_warned = False
        self.answers = 0
        self.route = Route(options)

    def call(self, call: Call) -> Result:
        [outcome] = run(self.send([call]), self.timeout)
        if isinstance(outcome, RatewellError):
            raise outcome
        return outcome

    def send(
        self,
        calls: Sequence[Call],
        on_all_failed: Callable[[RatewellError], None] = lambda _: None,
        repeats: int = MOST_REPEATS,
    ) -> Steps[list[Result | RatewellError]]:
        lines, names = zip(*calls)
        body = "\n".join(lines).encode()
        headers = b"" if NEED_THE_TOKEN.isdisjoint(names) else self._authorization
        try:
            answer = yield from self.route.send(batch_of(body, headers), on_all_failed)
        except RatewellError as error:
            is_lost = isinstance(error, RatewellUnavailableError) and error.may_have_run
            again = [call for call in calls if is_lost and repeats and call[1] in SAFE_TO_REPEAT]
            later = iter((yield from self.send(again, on_all_failed, repeats - 1)) if again else ())
            outcomes = [next(later) if again and name in SAFE_TO_REPEAT else self.outcome_of(error)
                        for name in names]
            for outcome in outcomes:
                if isinstance(outcome, RatewellUnavailableError):
                    outcome.may_have_run = is_lost
            return outcomes
        self.answers += 1
        self._has_warned = False
        results = answer.json
        if not isinstance(results, list) or len(results) != len(calls):
            return [answer.refusal() for _ in calls]
        return [
            each if "limits" in each else Answer(answer.source, each["status"], each).refusal()
            for each in results
        ]

    def administer(
        self, method: str, target: str, fields: Mapping[str, object] | None = None
    ) -> Steps[Answer]:
        """Sends a request with the token, outside any batch. It must be safe to repeat."""
        headers = self._authorization + (b"Content-Type: application/json\r\n" if fields else b"")
        body = _encode(fields).encode() if fields else b""
        message = Message(method.encode(), target.encode(), headers, body)
        failures: list[RatewellUnavailableError] = []
        while True:
            try:
                return (yield from self.route.send(message))
            except RatewellUnavailableError as error:
                failures.append(error)
            # Whatever stops a repeat, the first may have run.
            if not failures[-1].may_have_run or len(failures) > MOST_REPEATS:
                raise failures[0]

    def outcome_of(self, error: RatewellError) -> Result | RatewellError:
        if not (isinstance(error, RatewellUnavailableError) and self._on_unavailable == "allow"):
            # A copy for each caller, or their tracebacks would pile up on one.
            own = type(error)(str(error), error.status)
            own.__cause__ = error.__cause__
            return own
        if not self._has_warned:
            logging.getLogger("ratewell").warning("%s; allowing all until it answers", error)
        self._has_warned = True
        return {"allowed": True, "retry_after_ms": 0, "delay_ms": 0, "degraded": True,
                "limits": [], "skipped": [], "headers": {}, "receipt": ""}
