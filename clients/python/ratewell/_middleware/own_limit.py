"""A limit that is written in code.

The server has the last word on it, but a slip should stop the application as it starts, and not
turn each visitor away.
"""

import re
from collections import Counter
from pathlib import Path
from typing import get_args

from .._types import Algorithm

HOUR_MS = 3_600_000
UNITS_MS = {"ms|msecs?|millis|milliseconds?": 1, "s|secs?|seconds?": 1000,
            "m|mins?|minutes?": 60_000, "h|hrs?|hours?": HOUR_MS, "d|days?": 24 * HOUR_MS,
            "w|wk|weeks?": 168 * HOUR_MS, "mo|months?": 720 * HOUR_MS}
RATE = r"\s*(\d[\d_]*)\s*(?:r|reqs?|requests?)?\s*(?:/|per)\s*([1-9][\d_]*)?\s*([a-z]+)\s*"

_created_by_rate: Counter[str] = Counter()


def _parse_rate(rate: str) -> tuple[int, int]:
    """The count, and the period in milliseconds."""
    if found := re.fullmatch(RATE, str(rate).lower()):
        count, multiple, word = (part.replace("_", "") for part in found.groups("1"))
        for spellings, length in UNITS_MS.items():
            if re.fullmatch(spellings, word):
                return int(count), int(multiple) * length
    raise ValueError(f'rate must be like "100/minute" or "5/10s", not {rate!r}')


def _application_name() -> str:
    project = Path("pyproject.toml")
    text = project.read_text("utf-8", "replace") if project.is_file() else ""
    # Python 3.10 has no TOML parser.
    found = re.search(r"""\[project\].*\n(?:(?!\[).*\n)*?name *= *["'](.+?)["']""", text)
    return found[1] if found else Path.cwd().name


def _default_name(rate: str) -> str:
    """The same in each process of the application."""
    count, period_ms = _parse_rate(rate)
    if period_ms > HOUR_MS:
        raise ValueError(
            f"a limit of {rate} needs a name, "
            "so that it keeps its state when the code around it changes"
        )
    # With the count in it, a new route seldom takes the place, and so the state, of an old one.
    plain_rate = f"{count}-per-{period_ms / 1000:.7g}s"
    _created_by_rate[plain_rate] += 1
    application = re.sub(r"[^a-z0-9_.-]", "_", _application_name().lower())[-30:]
    return f"{application}-{plain_rate}-{_created_by_rate[plain_rate]}"


def own_limit_of(
    rate: str | None, burst: int | None, algorithm: str | None, name: str | None
) -> dict[str, object]:
    if rate is None:
        if (burst, algorithm, name) != (None, None, None):
            raise TypeError("burst, algorithm and name go with rate")
        return {}
    _parse_rate(rate)
    if algorithm not in (None, *get_args(Algorithm)):
        raise ValueError(f"algorithm must be one of: {', '.join(get_args(Algorithm))}")
    is_bucket = algorithm in (None, "token_bucket", "gcra", "leaky_bucket")
    if burst is not None and not (isinstance(burst, int) and burst > 0 and is_bucket):
        raise ValueError(
            "burst must be a whole number above 0, and is for a token_bucket or leaky_bucket"
        )
    if name is not None and not re.fullmatch(r"[a-z0-9_.-]{1,64}", name):
        raise ValueError(
            f"name {name!r} must be 1 to 64 lower-case letters, digits, '_', '.' and '-'"
        )
    limit = dict(rate=rate, burst=burst, algorithm=algorithm, name=name or _default_name(rate))
    return {field: value for field, value in limit.items() if value is not None}
