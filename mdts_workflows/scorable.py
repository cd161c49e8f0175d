"""Which numbers can be scored."""

LARGEST = 1e302  # a million such values still have a sum


def is_scorable(number: float) -> bool:
    """Not NaN or infinity, nor `sys.float_info.max`, which is written for infinity."""
    return abs(number) <= LARGEST
