"""Which label the good structures put on which position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from mdts_workflows.arrays import Floats, Ints
from mdts_workflows.campaign.storage.trial import Trial
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.statement.layout import Layout
from mdts_workflows.results.report.charts import Axis, Band, Boxes, Chart, numbers
from mdts_workflows.results.report.layers import layers_of_sites, stacking_axis

MOST_TRIALS = 30
_MOST_ENTRIES = 20_000_000  # operations times positions


@dataclass(frozen=True)
class Preference:
    shares: Floats  # by position and species
    trials: int
    operations: int
    is_aligned: bool


def preference(problem: Problem, symmetry: str, ranking: Sequence[Trial], done: int) -> Preference:
    """Among the best tenth of the results.

    The search computes an arbitrary one of a pattern's symmetric copies, so an average of them
    as stored would blur any order. Each is first replaced by its copy that is most like the best.
    """
    good = ranking[: min(max(done // 10, 3), MOST_TRIALS)]
    patterns = np.array([problem.encode(trial.labels) for trial in good])
    group = problem.symmetry(symmetry)
    is_aligned = 1 < group.order <= _MOST_ENTRIES // patterns.shape[1]
    if is_aligned:
        for pattern in patterns[1:]:
            copies = pattern[group.permutations]
            pattern[:] = copies[np.count_nonzero(copies == patterns[0], axis=1).argmax()]
    shares = (patterns[:, :, None] == np.arange(len(problem.species))).mean(axis=0)
    return Preference(shares, len(good), group.order, is_aligned)


def position_names(layout: Layout) -> list[str]:
    """A site's number, or a group's first with a plus."""
    return [f"{sites[0]}{'+' * (len(sites) > 1)}" for sites in layout.positions]


def shares_text(species: Sequence[str], shares: Floats) -> str:
    order = np.argsort(-shares, kind="stable")
    return ", ".join(f"{species[n]} {shares[n]:.0%}" for n in order if shares[n])


def sites_plot(layout: Layout, shares: Floats, colours: Mapping[str, str]) -> Chart:
    """A bar for each position, by sublattice and then by layer."""
    names, word = position_names(layout), "Site" if layout.crystal else "Position"
    sublattices, layers = layout.sublattice_of_position, _layers_of_positions(layout)
    order = np.lexsort((layers, sublattices))
    places, tops = np.argsort(order), shares.cumsum(axis=1)
    boxes = []
    for column, label in enumerate(layout.species):
        held = np.flatnonzero(shares[:, column])
        boxes.append(
            Boxes(
                numbers(places[held] - 0.5),
                numbers((tops - shares)[held, column].round(4)),
                label,
                colours[label],
                [f"{word} {names[n]}: {shares_text(layout.species, shares[n])}" for n in held],
                x_end=numbers(places[held] + 0.5),
                y_end=numbers(tops[held, column].round(4)),
                positions=held.tolist(),
            )
        )
    bands, title = [], word
    if len(layout.sublattices) > 1:
        called = [str(part["name"] or n) for n, part in enumerate(layout.sublattices)]
        bands.append(_band("sublattice", [(called[n], 0) for n in sublattices[order]]))
    if layout.crystal and layers.any():
        bands.append(_band("layer", [(str(layers[n]), sublattices[n]) for n in order]))
        title = f"Site, in layers that rise along {'abc'[stacking_axis(layout.crystal) or 0]}"
    return Chart(
        boxes,
        Axis(title, (-0.5, len(names) - 0.5), [(n, names[p]) for n, p in enumerate(order)]),
        Axis("Share of the best", (0, 1), [(n / 4, f"{25 * n}%") for n in range(5)]),
        bands=bands,
        hint="Point at a bar to find its site." if layout.crystal else "",
        has_sites=True,
    )


def _layers_of_positions(layout: Layout) -> Ints:
    """Counted from 1; all 0 unless each position lies in one layer, and some share it."""
    none = np.zeros(len(layout.positions), int)
    if layout.crystal is None or (layers := layers_of_sites(layout.crystal)) is None:
        return none
    found = [{int(layers[site]) for site in sites} for sites in layout.positions]
    if any(len(each) > 1 for each in found) or not 1 < len(set.union(*found)) < len(found):
        return none
    return np.array([min(each) for each in found])


def _band(word: str, keys: Sequence[tuple[str, int]]) -> Band:
    band, start = [], -0.5
    for (name, _), run in groupby(keys):
        band.append((start, start := start + len(list(run)), [f"{word} {name}", name]))
    return band
