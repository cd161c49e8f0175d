"""Halting a campaign whose first own results show that its known ones are of other physics."""

from collections import defaultdict

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.campaign.storage.documents import CampaignDocument, TrialDocument
from mdts_workflows.campaign.storage.imports import Imports
from mdts_workflows.campaign.storage.physics_digest import other_file
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.search.known.contradiction import is_another_zero, offset_between

OWN_COMPARED = 20

_ADVICE = (
    "Take it out of `known`, or give its method as `screen`; if its values do compare, write "
    "{path: …, trusted: true}."
)


class KnownCheck:
    """Reads the known results once, and the own ones until it has seen enough."""

    def __init__(self, store: Store) -> None:
        self._imports = Imports(store)
        self._by_source: dict[str, list[TrialDocument]] = defaultdict(list)
        for trial in self._imports.taken():
            self._by_source[trial["known"]["source"]].append(trial)
        self._digests = {
            (source, trial["known"]["physics"])
            for source, trials in self._by_source.items()
            for trial in trials
        }
        self._own_seen = 0
        self._verdict: str | None = None

    def reason_to_halt(self, campaign: CampaignDocument) -> str | None:
        for source, digest in self._digests:
            if digest and (name := other_file(digest, campaign["worker_files"])):
                return f"the results in {source} were computed with another {name}. {_ADVICE}"
        if self._by_source and self._own_seen < OWN_COMPARED:
            own = self._imports.first_own(OWN_COMPARED)
            if len(own) > self._own_seen:
                self._own_seen, self._verdict = len(own), self._compare(own, campaign["unit"])
        return self._verdict

    def _compare(self, own: list[TrialDocument], unit: str) -> str | None:
        for source, trials in self._by_source.items():
            if not (known := [trial for trial in trials if not trial["known"]["trusted"]]):
                continue
            values = np.array([trial["value"] for trial in (*own, *known)], float)
            n = len(own)
            offsets = [
                offset_between(values[:n], shares[:n], values[n:], shares[n:])
                for shares in _compositions([*own, *known], unit)
            ]
            if offset := (all(offsets) and offsets[0]) or _other_zero(own[0], known, unit):
                gap = f"{abs(offset):.3g} {unit}".strip()
                return (
                    f"the values in {source} lie {gap} {'above' if offset > 0 else 'below'} the "
                    f"campaign's own first {n}, more than patterns differ, so they seem to come "
                    f"from other physics. {_ADVICE}"
                )
        return None


def _other_zero(own: TrialDocument, known: list[TrialDocument], unit: str) -> float | None:
    """The offset of two codes' total energies, which a single calculation shows."""
    alike = [trial["value"] or 0.0 for trial in known if trial["atoms"] == own["atoms"]]
    if unit not in ("eV", "eV/atom") or not (alike and own["atoms"]):
        return None
    atoms = sum(own["atoms"].values()) if unit == "eV" else 1
    ours = own["value"] or 0.0
    nearest = min(alike, key=lambda value: abs(value - ours))
    return nearest - ours if is_another_zero(ours / atoms, nearest / atoms) else None


def _compositions(trials: list[TrialDocument], unit: str) -> list[Floats]:
    """A total energy follows the numbers of atoms, and another value may follow their fractions."""
    labels = sorted({label for trial in trials for label in trial["composition"]})
    counts = np.array([[t["composition"].get(label, 0) for label in labels] for t in trials], float)
    fractions = counts / counts.sum(axis=1, keepdims=True)
    return {"eV": [counts], "eV/atom": [fractions]}.get(unit, [counts, fractions])
