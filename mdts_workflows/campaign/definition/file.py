"""The campaign file."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from mdts_workflows.campaign.definition.settings import QueueSettings, RunSettings
from mdts_workflows.errors import InputError, blaming
from mdts_workflows.objectives.kinds import ObjectiveKeys
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.settings import ProblemSettings

MAX_BYTES = 1_000_000


class CampaignFile(ObjectiveKeys):
    name: Annotated[str, Field(coerce_numbers_to_str=True)]
    problem: ProblemSettings
    search: RunSettings = RunSettings()
    queue: QueueSettings = QueueSettings()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path}: a campaign file may hold at most {MAX_BYTES:,} bytes")
            data = YAML(typ="safe", pure=True).load(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (YAMLError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: not valid YAML: {error}") from None
        if not isinstance(data, dict):
            raise InputError(f"{path}: expected the keys name, problem, objective and search")
        return cls.parse(data, str(path), path.absolute().parent)

    def build_problem(self, path: Path) -> Problem:
        with blaming(f"{path}: problem"):
            return self.problem.build()
