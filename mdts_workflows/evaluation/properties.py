"""What of a result's properties is stored. None of them may cost the trial its value."""

import json
from collections.abc import Mapping
from typing import Any

import bson

from mdts_workflows.objectives.plain import plain

LEFT_OUT = "left_out"  # the property that says which others were not stored, and why
MAX_BYTES = 1_000_000
MAX_NESTING = 80  # MongoDB's limit is 100, and the trial's document adds levels
NOTES_KEPT = 20


def storable(properties: Mapping[Any, Any]) -> dict[str, Any]:
    """As plain data that MongoDB takes. Where they are too large, the largest go."""
    kept: dict[str, Any] = {}
    sizes, notes = {}, []
    for key, value in properties.items():
        name = f"{key}_" if key == LEFT_OUT else str(key)
        try:
            stored = {name: plain(value)}
            bson.encode(stored)
            text = json.dumps(stored)
            if text.count("[") + text.count("{") > MAX_NESTING < _nesting(stored):
                raise ValueError(f"it is nested more than {MAX_NESTING} deep")
        except Exception as error:  # an object's own `as_dict` may raise anything
            notes.append(f"{name!a:.80}: {str(error).encode(errors='replace').decode():.200}")
        else:
            kept |= stored
            sizes[name] = len(text)
    room = MAX_BYTES
    for name in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[name]) < 0:
            del kept[name]
            notes.append(f"{name!a:.80}: the properties take over 1 MB; write it to a file")
    return {**kept, LEFT_OUT: notes[:NOTES_KEPT]} if notes else kept


def _nesting(value: object) -> int:
    depth, level = 0, [value]
    while nests := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [x for nest in nests for x in (nest.values() if isinstance(nest, dict) else nest)]
    return depth
