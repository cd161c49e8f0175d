"""Format 1 summed a slab that only had a vacuum as a periodic crystal."""

import warnings

from mdts_workflows.campaign.storage.physics import Physics
from mdts_workflows.errors import InputError
from mdts_workflows.evaluation.calculation import VALUE
from mdts_workflows.inputs.stored_file import StoredFile


def changed_ewald(physics: Physics) -> str | None:
    objective, host = physics["objectives"][VALUE], physics["problem"]["crystal"]
    if objective["kind"] != "ewald":
        return None

    from pymatgen.core.lattice import Lattice

    from mdts_workflows.objectives.coulomb import as_summed
    from mdts_workflows.problem.host.crystal import Crystal
    from mdts_workflows.problem.reading.read import read_crystal

    change = "`ewald` now sums a slab in a vacuum as isolated"
    if not host:
        return f"{change}, and its builder may make slabs"
    files = [r for r in (objective.get("references") or {}).values() if isinstance(r, dict)]
    try:
        with warnings.catch_warnings(action="ignore"):
            references = [read_crystal(StoredFile(**file).cached_path()) for file in files]
    except InputError:
        return None  # `misread_reference` refuses it
    for crystal in [Crystal.from_dict(host), *references]:
        lattice = Lattice(crystal.lattice, pbc=crystal.periodic)
        if as_summed(lattice, crystal.coordinates)[0].pbc != lattice.pbc:
            return change
    return None
