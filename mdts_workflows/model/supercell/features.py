"""What the surrogate sees of a pattern: groups of cluster correlations that symmetry keeps."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from scipy.sparse import block_diag, csr_array, hstack

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.chemistry import traits_of
from mdts_workflows.model.gaussian.kernel import UNINFORMED
from mdts_workflows.model.supercell import clusters
from mdts_workflows.model.supercell.basis import Basis, Correlations
from mdts_workflows.model.supercell.counting import Incidence, Roles, count_features
from mdts_workflows.model.supercell.elasticity import Network, Relaxation
from mdts_workflows.model.supercell.expected import BY_PLACE, like_an_energy
from mdts_workflows.model.supercell.first_guess import energy_terms
from mdts_workflows.model.supercell.layers import carries_waves, likely_symmetry
from mdts_workflows.model.supercell.neighbours import Neighbours, find_neighbours
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.symmetry.group import Symmetry

# A group is a family's columns, weighted and summed: (name, columns of the family × features).
Group = tuple[str, csr_array]


class Features:
    """Over random patterns, every feature has zero mean and every group unit variance."""

    def __init__(self, problem: Problem, symmetry: str) -> None:
        space, geometry = problem.space, problem.geometry(symmetry)
        near = find_neighbours(geometry, problem.species)
        self.nearest = near.nearest(12)
        sample = _random_patterns(problem)
        basis = Basis(space.allowed, near.fixed_species, sample)
        generators = np.vstack([np.arange(space.size), problem.symmetry(symmetry).generators])
        self.is_stack = carries_waves(problem, symmetry)
        """Waves interfere across a whole stack, so what is expected of an energy misleads there."""
        self.may_be_energy = problem.layout.crystal is not None and not self.is_stack
        families = list(_families(near, basis, generators, 2 if self.is_stack else 4))
        may_differ = self.may_be_energy and symmetry == "none"
        if may_differ:
            families += _by_direction(near, basis, likely_symmetry(problem, symmetry))
        self.incidence, self.roles = _incidence([found for found, _ in families], basis, near)

        traits = traits_of(problem)
        network = Network.of(geometry, near.spacing) if self.may_be_energy else None
        self._relaxation = Relaxation.of(network, basis.frequency, traits.radius)
        by_name = {groups[0][0]: found for found, groups in families}
        terms = energy_terms(traits, network, near, basis, by_name)
        sizes = _Counter(self.incidence, csr_array(terms))(sample).std(axis=0)
        matters = (sizes > 1e-7) & self.may_be_energy
        self._standardise(*_table(families, terms[:, matters] / sizes[matters]), sample)

        self.first_guess = np.zeros(len(self.group_of))
        """By feature: its weight in a rough energy, which has about unit variance."""
        if matters.any():
            chemistry = self.group_of == self.names.index("chemistry")
            self.first_guess[chemistry] = sizes[matters] / np.sqrt(np.mean(sizes[matters] ** 2))
        by_place = np.isin(self.names, list(BY_PLACE))[self.group_of]
        self.tells_copies_apart = may_differ and by_place.any()
        self._shape = np.random.default_rng(0).normal(size=len(by_place)) * ~by_place
        expected = like_an_energy(self.names, space.size, may_differ)
        self.priors = [expected, UNINFORMED] if self.may_be_energy else [UNINFORMED]

    def _standardise(self, table: csr_array, widths: dict[str, int], sample: Pattern) -> None:
        """Keeps the groups that vary over the sample."""
        features = _Counter(self.incidence, table)(sample)
        if self._relaxation:
            widths = widths | self._relaxation.widths
            features = np.hstack([features, self._relaxation(sample)])
        group_of = np.repeat(np.arange(len(widths)), list(widths.values()))
        variance = np.bincount(group_of, features.var(axis=0), len(widths))
        magnitude = np.bincount(group_of, (features**2).mean(axis=0), len(widths))
        varies = variance > 1e-14 * (1 + magnitude)
        keep = varies[group_of]
        self._scale = variance[group_of[keep]] ** -0.5
        self._offset = -features.mean(axis=0)[keep] * self._scale
        counted, self._relaxing = np.split(keep, [table.shape[1]])
        self._table = csr_array(table[:, counted].multiply(self._scale[: counted.sum()]))
        self._count = _Counter(self.incidence, self._table)
        self.names = list(compress(widths, varies))
        self.group_of: Integers = (np.cumsum(varies) - 1)[group_of[keep]]

    def of(self, patterns: Pattern) -> Floats:
        width = self._table.shape[1]
        counted = self._count(patterns, self._offset[:width])
        if self._relaxation is None:
            return counted
        relaxed = self._relaxation(patterns)[:, self._relaxing] * self._scale[width:]
        # Rounded, because the last digits of a product of matrices depend on the other rows.
        return np.hstack([counted, (relaxed + self._offset[width:]).round(9)])

    def shapes(self, features: Floats) -> Floats:
        """A number that copies share, as do patterns that no cluster tells apart."""
        return np.asarray(features @ self._shape).round(5)

    def row_gains(self, weights: Floats) -> Floats:
        """What one cluster in each row adds to the weighted sum of the features that count them."""
        return np.asarray(self._table @ weights[: self._table.shape[1]])


class _Counter:
    """Patterns' counts of each row of clusters, times a table, added to an offset."""

    def __init__(self, incidence: Incidence, table: csr_array) -> None:
        self._incidence, self._width = incidence, table.shape[1]
        self._arrays = table.indptr.astype(np.int64), table.indices.astype(np.uint32), table.data

    def __call__(self, patterns: Pattern, offset: Floats | float = 0.0) -> Floats:
        features = np.full((len(patterns), self._width), offset)
        count_features(self._incidence, *self._arrays, np.array(patterns, np.int8), features)
        return features


def _table(
    families: list[tuple[Correlations, list[Group]]], chemistry: Floats
) -> tuple[csr_array, dict[str, int]]:
    """By row of clusters and feature; and by group, how many features it has."""
    blocks = [found.table @ hstack([mix for _, mix in groups]) for found, groups in families]
    table = hstack([block_diag(blocks) if blocks else csr_array((1, 0)), csr_array(chemistry)])
    widths = {name: mix.shape[1] for _, groups in families for name, mix in groups}
    return csr_array(table), widths | {"chemistry": chemistry.shape[1]}


def _families(
    near: Neighbours, basis: Basis, generators: Integers, decay: float
) -> Iterator[tuple[Correlations, list[Group]]]:
    """Triplets and quadruplets are expected to fall as the power `decay` of their size."""
    orbits = clusters.orbits(generators)
    kinds = len(np.unique(near.surroundings))
    if found := basis.correlations(clusters.sites(near.surroundings), 1000):
        yield found, [("surroundings", _decaying(found, 0))]
    if orbits.max() + 1 > kinds and (found := basis.correlations(clusters.sites(orbits), 4100)):
        yield found, [("sites", _decaying(found, 0))]
    if found := basis.correlations(clusters.pairs_by_distance(near), 1000):
        images, distance = near.images[found.tags], near.distance[found.tags]
        shells = _summed(found, near.shell[found.tags], images * distance**-4.0)
        potentials = [_summed(found, 0 * images, p[found.tags]) for p in near.potential.T]
        groups = [("shells", shells), ("electrostatics", hstack(potentials))]
        yield found, [*groups, ("far pairs", _decaying(found, 0.5))]
    if kinds > 1 and (found := basis.correlations(clusters.pairs_by_surroundings(near), 200)):
        yield found, [("pairs by surroundings", _decaying(found, 3))]
    by_orbit = clusters.pairs_by_orbit(near, generators)
    are_finer = len(np.unique(by_orbit.tags)) > len(near.shell)
    if are_finer and (found := basis.correlations(by_orbit, 400)):
        yield found, [("pairs by orbit", _decaying(found, 1.5))]
    for name, order, most in ("triplets", 3, 400), ("quadruplets", 4, 200):
        if found := basis.correlations(clusters.compact_clusters(near, order), most):
            yield found, [(name, _decaying(found, decay))]


def _by_direction(
    near: Neighbours, basis: Basis, symmetry: Symmetry
) -> Iterator[tuple[Correlations, list[Group]]]:
    """A field, a strain or a current tells copies apart by the way that their bonds point."""
    if 1 < symmetry.shifts < symmetry.order:
        pairs = clusters.pairs_by_orbit(near, symmetry.shift_generators.astype(np.int64))
        if found := basis.correlations(pairs, 60):
            yield found, [("pairs by direction", _decaying(found, 4))]


def _decaying(found: Correlations, power: float) -> csr_array:
    return _summed(found, np.arange(len(found.sizes)), found.sizes**-power)


def _summed(found: Correlations, bins: Integers, weights: Floats) -> csr_array:
    """Adds up the columns that have the same term and bin."""
    _, feature = np.unique(bins * (found.terms.max() + 1) + found.terms, return_inverse=True)
    return csr_array((weights, (np.arange(len(feature)), feature)))


def _incidence(
    families: list[Correlations], basis: Basis, near: Neighbours
) -> tuple[Incidence, Roles]:
    """With each entry's role in its cluster."""
    size = len(near.surroundings)
    digits: Integers = np.append(np.zeros(size, np.int64), basis.digit[near.fixed_species])
    bases, entries = [np.zeros(0)], [np.zeros((4, 0), np.int64)]
    rows = count = 0
    for family in families:
        members, strides = family.members, family.strides
        bases.append(rows + family.first_rows + (strides * digits[members]).sum(axis=1))
        numbers = np.repeat(count + np.arange(len(members)), members.shape[1])
        entries.append(np.stack([members.ravel(), numbers, strides.ravel(), family.roles.ravel()]))
        rows, count = rows + family.table.shape[0], count + len(members)
    table = np.hstack(entries)
    node, cluster, stride, roles = table[:, np.argsort(table[0], kind="stable")]
    incidence = Incidence(
        np.concatenate(bases).astype(np.int32),
        basis.digit,
        np.searchsorted(node, np.arange(size + 1)),
        cluster.astype(np.uint32),
        stride.astype(np.int32),
    )
    return incidence, roles.astype(np.uint8)


def _random_patterns(problem: Problem) -> Pattern:
    """The same for every seed. They set only scales, so they skip the slow kinds of constraint."""
    space, rng = problem.space, np.random.default_rng(0)
    count = 48 if space.size < 300 else 12
    return np.array([space.draw(space.empty(), rng) for _ in range(count)], np.int8)
