"""Small random problems with every kind of constraint, and their patterns by brute force."""

from itertools import combinations, product

import numpy as np
from hypothesis import strategies as st
from pymatgen.core import Lattice, Structure

from mdts_workflows.problem.problem import Problem

CHARGES = {"Li": 1, "Mg": 2, "Al": 3, "Vac": 0, "O": -2}
FCC = [(0, 0, 0), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5)]
HOSTS = [
    Structure(Lattice.cubic(4), ["Mg"] * 4, FCC) * (1, 1, 2),
    Structure(Lattice.cubic(2.8), ["Mg"], [(0, 0, 0)]) * (2, 2, 2),
    Structure(Lattice.tetragonal(2.8, 6), ["Mg"], [(0, 0, 0)]) * (3, 2, 1),
    Structure(Lattice.tetragonal(9, 2.8), ["Mg"], [(0, 0, 0)]) * (1, 1, 7),
    Structure(Lattice.cubic(3), ["Mg", "O"], [(0, 0, 0), (0.5, 0.5, 0.5)]) * (3, 2, 1),
    Structure(Lattice.hexagonal(3, 5), ["Mg"] * 2, [(1 / 3, 2 / 3, 0.25), (2 / 3, 1 / 3, 0.75)])
    * (2, 2, 1),
]


def _amount(rng, count):
    low, high = max(0, count - int(rng.integers(2))), count + int(rng.integers(1, 3))
    return [count, count, [low, high], "free"][rng.integers(4)]


def _within(amount, count):
    return amount == "free" or np.min(amount) <= count <= np.max(amount)


class Statement:
    """Built round one random pattern, so that most statements are possible, though not all."""

    def __init__(self, seed):
        self.seed, rng = seed, np.random.default_rng(seed)
        self.host = HOSTS[rng.integers(len(HOSTS))]
        sites = [n for n, site in enumerate(self.host) if site.specie.symbol == "Mg"]
        sites = rng.permutation(sites).tolist() if rng.random() < 0.3 else sites
        sites = sites[: len(sites) - (rng.random() < 0.2)]
        half = len(sites) // 2
        parts = [sites] if rng.random() < 0.5 else [sites[:half], sites[half:]]
        self.sublattices, self.groups, self.owners, sample = [], [], [], []
        for number, part in enumerate(parts):
            size = 2 if len(part) % 2 == 0 and rng.random() < 0.2 else 1
            groups = [part[start : start + size] for start in range(0, len(part), size)]
            species = rng.choice(["Li", "Mg", "Al", "Vac"], rng.integers(2, 4), False).tolist()
            labels = rng.choice(species, len(groups)).tolist()
            composition = {label: _amount(rng, labels.count(label)) for label in species}
            if number and len(groups) == len(sample) and rng.random() < 0.5:
                composition, labels = self.sublattices[0]["composition"], list(sample)
            self.sublattices.append({"sites": part, "composition": composition, "group": size})
            self.groups += groups
            self.owners += [number] * len(groups)
            sample += labels
        self.rules = self._rules(rng, sites, sample)

    def _rules(self, rng, sites, sample):
        rules, atoms = {}, sorted(set(sample) - {"Vac"})
        if rng.random() < 0.3:
            rules["totals"] = {label: _amount(rng, sample.count(label)) for label in sample[:2]}
        if rng.random() < 0.3:
            some = rng.choice(sites, 2, False).tolist()
            rules["allowed"] = [{"sites": some, "species": rng.choice(sample, 3).tolist()}]
        if rng.random() < 0.25:
            rules["neutral"] = True
            names = {name for part in self.sublattices for name in part["composition"]}
            names |= {site.specie.symbol for site in self.host}
            shift = 0 if "O" in names else 2
            rules["charges"] = {name: CHARGES[name] - shift for name in sorted(names - {"Vac"})}
        if atoms and rng.random() < 0.35:
            pair = rng.choice(atoms, 2).tolist()
            rules["min_distance"] = {"species": pair, "distance": rng.choice([2.9, 3.1, 4.1])}
        if "Vac" in sample and rng.random() < 0.4:
            rules["exclusive"] = [rng.choice(sites, 2, False).tolist()]
        if rng.random() < 0.2:
            rules["predicate"] = lambda labels: labels[0] != labels[-1]
        return rules

    def __repr__(self):
        return f"Statement({self.seed})  # {self.sublattices} {self.rules}"

    def problem(self):
        return Problem(self.host, self.sublattices, **self.rules)

    def valid_labels(self):
        choices = [list(self.sublattices[owner]["composition"]) for owner in self.owners]
        close = []
        if rule := self.rules.get("min_distance"):
            close = list(zip(*self.host.get_neighbor_list(rule["distance"])[:2], strict=True))
        return {labels for labels in product(*choices) if self._holds(labels, close)}

    def _holds(self, labels, close):
        rules = self.rules
        for number, part in enumerate(self.sublattices):
            own = [label for label, n in zip(labels, self.owners, strict=True) if n == number]
            if not all(_within(x, own.count(s)) for s, x in part["composition"].items()):
                return False
        on = [site.specie.symbol for site in self.host]
        for group, label in zip(self.groups, labels, strict=True):
            for site in group:
                on[site] = label
        banned = rules.get("min_distance", {}).get("species")
        return (
            all(_within(x, labels.count(s)) for s, x in rules.get("totals", {}).items())
            and all(on[s] in a["species"] for a in rules.get("allowed", []) for s in a["sites"])
            and not sum(rules.get("charges", {}).get(label, 0) for label in on)
            and not any([on[a], on[b]] == banned for a, b in close)
            and all(
                "Vac" in (on[a], on[b])
                for sites in rules.get("exclusive", [])
                for a, b in combinations(sites, 2)
            )
            and rules.get("predicate", bool)(labels)
        )


statements = st.integers(0, 10**6).map(Statement)


def orbits(problem, kind, valid):
    """Each valid pattern's least image, found with no help from `canonical`."""
    table = problem.symmetry(kind).permutations.tolist()
    least = {}
    for labels in valid:
        if labels not in least:
            images = {tuple(labels[i] for i in row) for row in table}
            least.update(dict.fromkeys(images, min(images)))
    return least
