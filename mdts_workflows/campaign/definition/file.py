"""The campaign file."""

from itertools import chain
from pathlib import Path
from typing import Any, Self

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from mdts_workflows.campaign.definition.settings import QueueSettings, RunSettings
from mdts_workflows.errors import InputError, blaming
from mdts_workflows.objectives.kinds import ObjectiveKeys
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.settings import ProblemSettings

MAX_BYTES = 1_000_000
MAX_VALUES = 1_000_000


class CampaignFile(ObjectiveKeys):
    name: str
    problem: ProblemSettings
    screen: Any = None
    search: RunSettings = RunSettings()
    queue: QueueSettings = QueueSettings()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path}: a campaign file may hold at most {MAX_BYTES:,} bytes")
            data = _load(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (YAMLError, ValueError, RecursionError) as error:
            is_pasted = "\N{NO-BREAK SPACE}".encode() in path.read_bytes()
            hint = "\nIt has no-break spaces, as pasted text may: retype them." * is_pasted
            raise InputError(f"{path}: not valid YAML: {error}{hint}") from None
        if not isinstance(data, dict):
            raise InputError(f"{path}: expected the keys name, problem, objective and search")
        return cls.parse(data, str(path), path.absolute().parent)

    def build_problem(self, path: Path) -> Problem:
        with blaming(f"{path}: problem"):
            return self.problem.build()


def _load(path: Path) -> Any:
    yaml = YAML(typ="safe", pure=True)
    if (root := yaml.compose(path)) is None:
        return None
    if _size(root, {}) > MAX_VALUES:
        raise InputError(f"{path}: its aliases repeat more than {MAX_VALUES:,} values")
    for key, value in root.value if isinstance(root, MappingNode) else ():
        if str(key.value).lower() == "name" and isinstance(value, ScalarNode):
            value.tag = "tag:yaml.org,2002:str"  # 1.10 is not 1.1
    return yaml.constructor.construct_document(root)


def _size(node: Node, known: dict[int, int]) -> int:
    """How many values there are, once every alias is followed."""
    if isinstance(node, ScalarNode):
        return 1
    if id(node) not in known:
        known[id(node)] = MAX_VALUES  # if it holds itself
        parts = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
        known[id(node)] = 1 + sum(_size(part, known) for part in parts)
    return known[id(node)]
