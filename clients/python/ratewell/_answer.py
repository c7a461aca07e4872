import json
from typing import Any, NamedTuple

from ._types import RatewellError

_decode = json.JSONDecoder().raw_decode


def parsed(content: bytes) -> Any:
    """None for whatever is not JSON."""
    try:
        return _decode(content.decode())[0]
    except ValueError:
        return None


def detail_of(problem: object) -> str | None:
    return problem.get("detail") if isinstance(problem, dict) else None


class Answer(NamedTuple):
    """What a server replied."""

    source: str
    status: int
    json: Any

    def refusal(self) -> RatewellError:
        return RatewellError(
            f"Ratewell at {self.source} answered {self.status}: "
            f"{detail_of(self.json) or 'that is no answer of its own; is the URL right?'}",
            self.status if self.status in (400, 409, 503) else 500,
        )

    def holding(self, field: str) -> dict[str, Any]:
        """Raises the refusal, unless it is a success with this field."""
        if not (self.status == 200 and isinstance(self.json, dict) and field in self.json):
            raise self.refusal()
        return self.json
