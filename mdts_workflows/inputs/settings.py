"""The base of every section of the campaign file, and of its twin in the Python API."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from mdts_workflows.errors import InputError, suggest
from mdts_workflows.inputs.paths import expand_home

# Marks a field of keywords, as in `goal: Annotated[Literal["min", "max"], AnyCase]`.
AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Settings(BaseModel):
    """Refuses unknown keys, naming the nearest, and reports every fault as an `InputError`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, data: object, source: str = "", folder: Path | None = None) -> Self:
        """Validate `data`. Errors name `source`, and relative paths start from `folder`."""
        try:
            return cls.model_validate(data, context={"folder": folder or Path.cwd()})
        except ValidationError as error:
            raise InputError(_explain(error, source)) from None

    @model_validator(mode="wrap")
    @classmethod
    def _report_faults(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        called_directly = info.context is None
        try:
            return handler(cls._with_known_keys(data) if isinstance(data, Mapping) else data)
        except ValidationError as error:
            if called_directly:
                raise InputError(_explain(error, cls.__name__)) from None
            raise
        except InputError as error:
            if called_directly:
                raise
            # As a ValueError, pydantic adds where in the file it happened.
            raise ValueError(str(error)) from None

    @classmethod
    def _with_known_keys(cls, data: Mapping[Any, Any]) -> dict[str, Any]:
        names = [field.alias or name for name, field in cls.model_fields.items()]
        by_folded = {name.lower(): name for name in names}
        known: dict[str, Any] = {}
        for key, value in data.items():
            name = by_folded.get(str(key).strip().lower().replace("-", "_"))
            if name is None:
                raise InputError(f"unknown key '{key}'; {suggest(str(key), names)}")
            if name in known:
                raise InputError(f"the key '{name}' is given twice")
            known[name] = value
        return known


def folder_of(info: ValidationInfo) -> Path:
    """Where relative paths start: beside the campaign file, else the working directory."""
    return Path(info.context["folder"]) if info.context else Path.cwd()


def _resolve(path: Any, info: ValidationInfo) -> Any:
    return folder_of(info) / expand_home(path) if isinstance(path, str | Path) else path


UserPath = Annotated[Path, BeforeValidator(_resolve)]


def _explain(error: ValidationError, source: str) -> str:
    lines = []
    for fault in error.errors(include_url=False):
        key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
        if fault["type"] == "value_error":
            cause = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            cause = "this key is required"
        else:
            cause = f"{fault['msg'][0].lower()}{fault['msg'][1:]}, not {fault['input']!r:.80}"
        lines.append(": ".join(part for part in (source, key.lstrip("."), cause) if part))
    return "\n".join(lines)
