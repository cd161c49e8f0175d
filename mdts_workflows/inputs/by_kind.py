"""Sections of the campaign file in which the key `kind` chooses what the other keys are."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationInfo

from mdts_workflows.errors import InputError, suggest


def validate_kind(value: Any, info: ValidationInfo, classes: Mapping[str, str]) -> Any:
    """Build the class that `value` names. Each is "module:Class", imported only if chosen."""
    refusal = ValueError if info.context else InputError  # pydantic adds the key to a ValueError
    if isinstance(value, str):
        value = {"kind": value}
    if not isinstance(value, Mapping):
        raise refusal(f"give a mapping with a `kind`, not {value!r:.80}")
    key = next((key for key in value if str(key).strip().lower() == "kind"), None)
    if key is None:
        raise refusal(f"the key 'kind' is required; choose from {', '.join(classes)}")
    kind = str(value[key]).strip().lower().replace("_", "-")
    if kind not in classes:
        raise refusal(f"unknown kind '{value[key]}'; {suggest(kind, classes)}")
    return resolve_name(classes[kind]).model_validate({**value, key: kind}, context=info.context)
