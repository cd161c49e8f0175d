"""Format 1 scored what cannot exist, and no option brings all of that back."""

from mdts_workflows.campaign.storage.physics import Physics
from mdts_workflows.evaluation.calculation import VALUE


def add_conductance_keys(physics: Physics) -> None:
    """So that its unchanged file still finds the campaign, to read it."""
    objective = physics["objectives"][VALUE]
    if objective["kind"] == "conductance":
        objective |= {
            "mass_approximation": False,
            "phonopy": [],
            "strained": False,
            "refinements": 2,
        }
        physics["problem"] |= {"connected": True, "endless_leads": True}


def changed_conductance(physics: Physics) -> str | None:
    if physics["objectives"][VALUE]["kind"] != "conductance":
        return None
    return (
        "a conductance now fails an unstable pattern, brings its leads to rest, relaxes to a true "
        "minimum, and has a finer grid for a long structure"
    )
