"""Find which atom goes on which site, in as few calculations as possible."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mdts_workflows.folders import find_numba_a_cache

if TYPE_CHECKING:
    from mdts_workflows.api import Campaign as Campaign
    from mdts_workflows.errors import MdtsError as MdtsError
    from mdts_workflows.objectives.conductance import Conductance as Conductance
    from mdts_workflows.objectives.conductance_call import phonon_conductance as phonon_conductance
    from mdts_workflows.objectives.energy import Energy as Energy
    from mdts_workflows.objectives.ewald import Ewald as Ewald
    from mdts_workflows.objectives.lammps_script import LammpsScript as LammpsScript
    from mdts_workflows.objectives.python import PythonFunction as PythonFunction
    from mdts_workflows.problem.problem import Problem as Problem
    from mdts_workflows.problem.statement.sublattice import Sublattice as Sublattice
    from mdts_workflows.search.search import Search as Search
    from mdts_workflows.search.strategy import Proposal as Proposal

# Imported on first use, because a worker starts once a job and `mdts --help` needs none of them.
_MODULE_OF = {
    "Campaign": "api",
    "Conductance": "objectives.conductance",
    "Energy": "objectives.energy",
    "Ewald": "objectives.ewald",
    "LammpsScript": "objectives.lammps_script",
    "MdtsError": "errors",
    "Proposal": "search.strategy",
    "PythonFunction": "objectives.python",
    "Problem": "problem.problem",
    "Search": "search.search",
    "Sublattice": "problem.statement.sublattice",
    "phonon_conductance": "objectives.conductance_call",
}
__all__ = list(_MODULE_OF)

find_numba_a_cache()


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
