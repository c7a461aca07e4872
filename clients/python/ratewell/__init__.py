"""A client for the Ratewell rate limiter, with middleware for ASGI and WSGI."""

from ._client import AsyncRatewell, Ratewell
from ._middleware.asgi import RateLimitMiddleware
from ._middleware.gate import MiddlewareOptions
from ._middleware.wsgi import WSGIRateLimitMiddleware
from ._override import Override, OverrideRequest, RateOverrideRequest
from ._scope import Reservation
from ._types import (
    Decision,
    Embedded,
    LimitDecision,
    Options,
    RatewellDeniedError,
    RatewellError,
    RatewellUnavailableError,
    Request,
    SkippedLimit,
)

__all__ = [
    "AsyncRatewell",
    "Decision",
    "Embedded",
    "LimitDecision",
    "MiddlewareOptions",
    "Options",
    "Override",
    "OverrideRequest",
    "RateLimitMiddleware",
    "RateOverrideRequest",
    "Ratewell",
    "RatewellDeniedError",
    "RatewellError",
    "RatewellUnavailableError",
    "Request",
    "Reservation",
    "SkippedLimit",
    "WSGIRateLimitMiddleware",
]
