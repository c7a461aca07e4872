import re
from collections import Counter
from pathlib import Path

HOUR_MS = 3_600_000
# By how a unit starts. The server reads the rate itself; this only needs its period.
UNITS_MS = {"ms": 1, "mil": 1, "mo": 720 * HOUR_MS, "s": 1000, "m": 60_000, "h": HOUR_MS,
            "d": 24 * HOUR_MS, "w": 168 * HOUR_MS}

_created_by_period: Counter[int] = Counter()


def _period_ms_of(rate: str) -> int:
    if found := re.fullmatch(r"\s*\d.*?(?:/|per)\s*([\d_]*)\s*([a-z]+)\s*", str(rate).lower()):
        for start, length in UNITS_MS.items():
            if found[2].startswith(start):
                return int(found[1].replace("_", "") or 1) * length
    raise ValueError(f'rate must be like "100/minute" or "5/10s", not {rate!r}')


def _application_name() -> str:
    project = Path("pyproject.toml")
    text = project.read_text("utf-8", "replace") if project.is_file() else ""
    # Python 3.10 has no TOML parser.
    found = re.search(r"""\[project\].*\n(?:(?!\[).*\n)*?name *= *["'](.+?)["']""", text)
    return found[1] if found else Path.cwd().name


def name_of(rate: str, given: str | None) -> str:
    """The name of a limit written in code. Each process of an application finds the same."""
    period_ms = _period_ms_of(rate)
    if given is not None:
        if re.fullmatch(r"[a-z0-9_.-]{1,64}", given):
            return given
        raise ValueError(
            f"name {given!r} must be 1 to 64 lower-case letters, digits, '_', '.' and '-'"
        )
    if period_ms > HOUR_MS:
        raise ValueError(
            f"a limit of {rate} needs a name, "
            "so that it keeps its state when the code around it changes"
        )
    _created_by_period[period_ms] += 1
    application = re.sub(r"[^a-z0-9_.-]", "_", _application_name().lower())[-40:]
    return f"{application}-{period_ms / 1000:.7g}s-{_created_by_period[period_ms]}"
