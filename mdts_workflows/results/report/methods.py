"""A methods paragraph, with the settings, versions and references behind it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import Any

from mdts_workflows.calculators.core.base import ASE_CITATION
from mdts_workflows.campaign.definition.definition import Definition
from mdts_workflows.campaign.status import Status
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.inputs.stored_file import without_contents
from mdts_workflows.problem.description import facts
from mdts_workflows.results.wording import best_value, one_line

_STRATEGIES = {
    "guided": "Monte Carlo tree search guided by a Gaussian-process surrogate",
    "mdts": "Monte Carlo tree search (MDTS)",
    "bayes": "Bayesian optimisation",
    "random": "random sampling",
    "exhaustive": "enumeration",
}
_MDTS = (
    "T. M. Dieb, S. Ju, K. Yoshizoe, Z. Hou, J. Shiomi and K. Tsuda, "
    "Sci. Technol. Adv. Mater. 18, 498 (2017) (MDTS)"
)
_FIREWORKS = "A. Jain et al., Concurr. Comput. Pract. Exp. 27, 5037 (2015) (FireWorks)"
_PYMATGEN = "S. P. Ong et al., Comput. Mater. Sci. 68, 314 (2013) (pymatgen)"
_SPGLIB = (
    "A. Togo, K. Shinohara and I. Tanaka, Sci. Technol. Adv. Mater. Methods 4, 2384822 (2024) "
    "(spglib)"
)


def paragraph(definition: Definition, status: Status, versions: Mapping[str, str]) -> str:
    problem, search = definition.problem, definition.search
    crystal, strategy = problem.layout.crystal, search.strategy_name
    places = f"{len(problem.positions)} positions"
    if crystal:
        places = f"{sum(map(len, problem.positions))} sites of a {len(crystal)}-site cell"
    species = ", ".join(problem.species[:-1]) + " and " * (len(problem.species) > 1)
    order = problem.symmetry(definition.symmetry).order
    copies = f"Patterns related by any of {order:,} symmetry operations were computed only once."
    copies *= order > 1
    if (cells := problem.cells) is not None:
        places = f"{len(cells):,} supercells of up to {cells.sizes[-1]} primitive cells"
        copies = "Each crystal was computed once, in its smallest cell."
    failed = f", of which {status.failed:,} failed and were not scored" if status.failed else ""
    known = f", starting from {status.imported:,} known results" if status.imported else ""
    release = versions.get("mdts-workflows", version("mdts-workflows"))
    finished = status.spent - status.pending
    were = "calculation was" if finished == 1 else "calculations were"
    sentences = [
        f"Arrangements of {species}{problem.species[-1]} on {places} were searched for "
        f"{definition.goal.describe()} by "
        f"{_STRATEGIES.get(strategy, f'the strategy {strategy}')} with seed {search.seed}, using "
        f"mdts-workflows {release} and FireWorks.",
        copies,
        definition.objectives.summary(),
        f"In all, {finished:,} {were} run{failed}{known}.",
        f"The best value found was {best_value(status)}." if status.best else "",
    ]
    return " ".join(filter(None, sentences))


def citations(definition: Definition) -> list[str]:
    cited = [_MDTS] if definition.search.strategy_name in ("mdts", "guided") else []
    cited += [*definition.objectives.citations(), _FIREWORKS]
    if definition.problem.layout.crystal:
        cited += [_PYMATGEN] + [_SPGLIB] * (definition.symmetry != "none")
    uses_ase = any(hasattr(each, "calculator") for each in definition.objectives.values())
    if uses_ase and not any(ASE_CITATION in each for each in cited):
        cited.append(f"{ASE_CITATION} (ASE)")
    return cited


def problem_rows(definition: Definition) -> list[tuple[str, str]]:
    """As `mdts check` gives them, without its advice."""
    if definition.problem.cells is not None:
        return definition.problem.describe()
    return list(facts(definition.problem.census, definition.symmetry))


def setting_rows(definition: Definition) -> list[tuple[str, str]]:
    objectives = definition.objectives
    sections: dict[str, Settings] = {
        objectives.key_of(name): objectives[name] for name in objectives
    }
    sections["search"] = definition.search
    dumps = {name: section.model_dump(mode="json") for name, section in sections.items()}
    dumps["search"]["symmetry"] = definition.symmetry
    return list(_flattened(without_contents(dumps), ""))


def versions_used(stored: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Every version of each program that computed a trial."""
    found = defaultdict(set)
    for name, number in {pair for versions in stored for pair in versions.items()}:
        found[name].add(str(number))
    return {name: ", ".join(sorted(found[name])) for name in sorted(found)}


def _flattened(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(inner, f"{key}.{name}" if key else name)
    elif value not in (None, [], ""):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield key, one_line(text, 200)
