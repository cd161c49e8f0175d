"""How many atoms of each element a pattern has, without building its structure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from mdts_workflows.problem.host.labels import VACANCY, split_label


class AtomCounter:
    """Takes a problem as it is stored. One that is no crystal has no atoms until it is built."""

    def __init__(self, problem: Mapping[str, Any]) -> None:
        self._host = problem["crystal"]["labels"] if problem["crystal"] else []
        positions = [sites for part in problem["sublattices"] for sites in part["positions"]]
        variable = {site for sites in positions for site in sites}
        self._sizes = [len(sites) for sites in positions]
        self._fixed = Counter(
            split_label(label).element
            for site, label in enumerate(self._host)
            if site not in variable
        )

    def __call__(self, labels: Sequence[str]) -> dict[str, int]:
        if not self._host:
            return {}
        atoms = dict(self._fixed)
        for (label, size), count in Counter(zip(labels, self._sizes, strict=True)).items():
            element = split_label(label).element
            atoms[element] = atoms.get(element, 0) + size * count
        return {element: atoms[element] for element in sorted(atoms) if element != VACANCY}
