"""A length of time as people type it."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveFloat

_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_UNITS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}


def _seconds(given: Any) -> Any:
    """From "90 min", "2 days" or a scheduler's "[days-]hours:minutes:seconds"."""
    if not isinstance(given, str | bool):
        return given
    text = str(given).strip().lower()
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    amount = re.fullmatch(rf"(\d+(?:\.\d*)?)\s*(?:({'|'.join(_UNITS)})s?)?", text)
    if amount is None or text.endswith("ms"):
        raise ValueError(f"write '{given}' as seconds, as '90 min', '12 h', '2 d' or '12:00:00'")
    return float(amount[1]) * _UNITS[amount[2] or "s"]


Seconds = Annotated[PositiveFloat, BeforeValidator(_seconds)]
