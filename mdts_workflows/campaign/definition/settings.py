"""Run settings: everything about a campaign that may change while it runs."""

from typing import Annotated, Any

from pydantic import Field, JsonValue, field_validator

from mdts_workflows.inputs.settings import Settings, UserPath
from mdts_workflows.search.settings import SearchSettings


class EarlierCampaign(Settings):
    """A campaign in the same database whose results are told first."""

    campaign: str


class RunSettings(SearchSettings):
    """The `search:` section: the search itself, and how much of it is queued at once."""

    parallel: Annotated[int, Field(ge=1, le=10_000)] | None = None
    pack: Annotated[int, Field(ge=1, le=10_000)] = 1
    known: Annotated[tuple[UserPath | EarlierCampaign, ...], Field(exclude=True)] = ()

    @field_validator("known", mode="before")
    @classmethod
    def _one_or_many(cls, known: Any) -> Any:
        return known if isinstance(known, list | tuple) else [known]


class QueueSettings(Settings):
    """The `queue:` section: how Fireworks are labelled, and when one counts as lost."""

    category: str | None = None
    priority: float | None = None
    resources: dict[str, JsonValue] = Field(default_factory=dict)
    offline: bool = False
    lost_after: Annotated[float, Field(ge=1)] = 300
    retries: Annotated[int, Field(ge=0)] = 3


def heartbeat_seconds(lost_after: float) -> float:
    """Many beats must be missed in a row before a job is given up."""
    return min(10, lost_after / 6)
