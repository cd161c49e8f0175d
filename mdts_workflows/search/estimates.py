"""Noisy results are judged by the model's estimates, so that no lucky draw wins."""

from dataclasses import replace

import numpy as np

from mdts_workflows.goals.table import Table
from mdts_workflows.search.history import History
from mdts_workflows.search.strategy import SearchContext


def is_noisy(history: History, output: str, stated: bool | None) -> bool:
    """`stated` is the setting `noisy`."""
    return bool((history.errors_of(output) > 0).any()) if stated is None else stated


def judged_table(context: SearchContext, noisy: bool | None) -> Table:
    """The results, with the model's estimates in place of noisy values."""
    history, table = context.history, context.history.table
    estimates = {
        name: context.models.of(name).estimates()
        for name, values in table.outputs.items()
        if is_noisy(history, name, noisy) and not np.isnan(values).all()
    }
    estimated = Table(estimates).per_site(context.goal.extensive, history.sites)
    return replace(table, outputs={**table.outputs, **estimated.outputs})
