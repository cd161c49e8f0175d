"""Site numbers in short."""

from collections.abc import Iterable
from itertools import groupby


def spans(sites: Iterable[int], most: int = 16) -> str:
    """Sites as they may be typed, like `0-3, 8`; cut short after `most` spans."""
    runs = [
        [site for _, site in run]
        for _, run in groupby(enumerate(sites), key=lambda pair: pair[1] - pair[0])
    ]
    words = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(words if len(words) <= most else [*words[: most - 1], "…", words[-1]])
