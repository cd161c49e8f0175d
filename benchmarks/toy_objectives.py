"""Objectives that cost nothing, or only time, for measuring what surrounds them."""

import random
import time
import zlib


def instant(structure):
    return float(sum(index * site.specie.Z for index, site in enumerate(structure)))


def sleepy(labels):
    """Between 0.5 and 16 s, evenly on a log scale."""
    rng = random.Random(zlib.crc32("".join(labels).encode()))
    time.sleep(0.5 * 32 ** rng.random())
    return rng.random()
