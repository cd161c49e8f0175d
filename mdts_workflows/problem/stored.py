"""A problem's sites and rules as plain JSON, and back."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from mdts_workflows.problem.cells.cells import Cells
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.statement.layout import Layout


def sites_to_dict(sites: Layout | Cells) -> dict[str, Any]:
    if isinstance(sites, Cells):
        return {**sites_to_dict(sites.parent.unit), "cells": sites.extent}
    data = {field.name: getattr(sites, field.name) for field in fields(Layout)}
    return data | {"crystal": sites.crystal and sites.crystal.to_dict()}


def sites_from_dict(data: Mapping[str, Any]) -> Layout | Cells:
    stated = {field.name: data[field.name] for field in fields(Layout) if field.name in data}
    stated["crystal"] = data["crystal"] and Crystal.from_dict(data["crystal"])
    layout = Layout(**stated)
    return Cells(layout, data["cells"]) if "cells" in data else layout
