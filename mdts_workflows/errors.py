"""The exceptions that users may catch. Their messages are complete without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class MdtsError(Exception):
    """Base of every error that the package raises on purpose. Its message names the cause.

    `mdts_workflows.errors` has its kinds. From an objective of your own, raise `WorkerError` if
    the machine is at fault, and the trial is tried again.

    Example:
        >>> from mdts_workflows import Energy, MdtsError
        >>> try:
        ...     Energy(calculator="emt", relx="cell")
        ... except MdtsError as error:
        ...     print(error)
        unknown key 'relx'; did you mean 'relax'?
    """


class InputError(MdtsError):
    """A file, setting or argument is wrong."""


class DatabaseError(MdtsError):
    """MongoDB cannot be installed, started or reached."""


class CalculationError(MdtsError):
    """The calculation of this structure failed, and would fail again."""


class WorkerError(MdtsError):
    """The machine is at fault, not the structure, so the calculation is worth retrying."""


class InputWarning(UserWarning):
    """A file was read, but contradicts itself or lacks something."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about `word`: the nearest choice, or else all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5):
        return f"did you mean '{by_folded[nearest[0]]}'?"
    return f"choose from {', '.join(sorted(by_folded.values()))}"


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """Puts `key` before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
