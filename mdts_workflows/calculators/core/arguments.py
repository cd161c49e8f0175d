"""The keyword arguments of a user's function or calculator."""

from copy import deepcopy
from typing import Any

from pydantic import Field, JsonValue

from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.inputs.stored_file import VerbatimFile


class Arguments(Settings):
    """Each field is by argument name. The last two give a key of the worker's `env`."""

    arguments: dict[str, JsonValue] = Field(default={})
    files: dict[str, VerbatimFile] = Field(default={})
    worker_files: dict[str, str] = Field(default={})
    worker_arguments: dict[str, str] = Field(default={})

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        names = self.argument_names()
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"the argument '{twice[0]}' is given twice")

    def argument_names(self) -> list[str]:
        return [*self.arguments, *self.files, *self.worker_files, *self.worker_arguments]

    def keywords(self, workspace: Workspace) -> dict[str, Any]:
        return {
            **deepcopy(self.arguments),
            **{name: str(file.cached_path()) for name, file in self.files.items()},
            **{name: str(workspace.named_file(key)) for name, key in self.worker_files.items()},
            **{name: workspace.setting(key) for name, key in self.worker_arguments.items()},
        }
