"""A client and ASGI middleware for the Ratewell rate limiter."""

from ._asgi import RateLimitMiddleware
from ._client import AsyncRatewell, Ratewell
from ._types import (
    Decision,
    LimitDecision,
    Options,
    RatewellError,
    RatewellUnavailableError,
    Request,
    SkippedLimit,
)

__all__ = [
    "AsyncRatewell",
    "Decision",
    "LimitDecision",
    "Options",
    "RateLimitMiddleware",
    "Ratewell",
    "RatewellError",
    "RatewellUnavailableError",
    "Request",
    "SkippedLimit",
]
