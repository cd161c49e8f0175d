"""Keeps a campaign's imported trials in line with their sources."""

import logging
import math
from dataclasses import replace

from mdts_workflows.campaign.control.controller import Controller
from mdts_workflows.campaign.definition.known import KnownResults
from mdts_workflows.campaign.storage.changes import Changes
from mdts_workflows.campaign.storage.documents import TrialDocument
from mdts_workflows.campaign.storage.folder import inherit_files
from mdts_workflows.campaign.storage.imports import Imports
from mdts_workflows.campaign.storage.trial import with_result
from mdts_workflows.evaluation.calculation import VALUE, Calculation
from mdts_workflows.objectives.plain import structure_document
from mdts_workflows.search.known.rows import Row
from mdts_workflows.search.record import Record

logger = logging.getLogger("mdts_workflows")

_OF_A_ROW = ("value", "uncertainty", "outputs", "errors", "properties", "relaxed_structure")


def follow_known(controller: Controller, known: KnownResults, is_all: bool) -> None:
    """Add what is new, correct what has changed, and remove what a source no longer has.

    With `is_all`, also remove the results of sources that are not among these.
    """
    store, imports = controller.store, Imports(controller.store)
    if not known.readings and not (is_all and imports.exist()):
        return
    for reading in known.readings:
        logger.warning("Known results from %s", "\n  ".join(reading.describe()))
    with controller.holding() as outcome:
        controller.collect()  # a result that waits in an inbox was computed here, and goes first
        for source, files in known.files.items():
            inherit_files(store, files, source)
        known = _under_stored_keys(controller, imports, known)
        sources = {reading.source for reading in known.readings}
        gone = [
            trial
            for trial in imports.taken()
            if trial["pattern"] not in known.found
            and (is_all or trial["known"]["source"] in sources)
        ]
        changes, new = _differences(controller, imports, known)
        if not (gone or new or changes.tally):
            return
        with imports.announced():
            imports.withdraw(gone, controller.lease)
            changes.commit()
            if new:
                controller.lease.check()
                store.insert(new)
        if gone:
            logger.warning("Removed %d results that `known` no longer has.", len(gone))
        controller.planner.sync(store.campaign(), controller.lease.revision)
        outcome["progress.leaders"] = controller.planner.leaders(controller.lease.campaign)


def _under_stored_keys(
    controller: Controller, imports: Imports, known: KnownResults
) -> KnownResults:
    """A crystal that lies in the supercell another way has another key than its trial."""
    stored = imports.by_pattern(list(known.found))
    if len(stored) == len(known.found) or not imports.next_number():
        return known
    controller.planner.sync(controller.lease.campaign, controller.lease.revision)
    search, found = controller.planner.search, {}
    for key, (record, row, origin) in known.found.items():
        twin = None if key in stored else search.record_of(record.labels, record.cell)
        found[twin.key if twin else key] = record, row, origin
    return replace(known, found=found)


def _differences(
    controller: Controller, imports: Imports, known: KnownResults
) -> tuple[Changes, list[TrialDocument]]:
    """The changes to stored trials, and the new trials."""
    stored, number = imports.by_pattern(list(known.found)), imports.next_number()
    changes, revision = Changes(controller.store, controller.lease), controller.lease.revision
    new: list[TrialDocument] = []
    for key, (record, row, origin) in known.found.items():
        result, trial = calculation_of(record, row), stored.get(key)
        if trial is None:
            trial = with_result(controller.planner.known_trial(record, number + len(new)), result)
            trial.update({"imported": True, "known": origin, "revision": revision})
            new.append(trial)
        elif trial["state"] != "done":
            record = replace(record, labels=trial["labels"], cell=trial["cell"])
            result.structure = controller.planner.known_trial(record, 0)["structure"]
            # A calculation that was paid for stays spent.
            changes.fill_in(trial, result, is_free=trial["state"] == "cancelled", known=origin)
        elif trial["started_at"] is None:  # not computed here
            values = {"known": origin, **{name: getattr(result, name) for name in _OF_A_ROW}}
            if any(trial.get(name) != value for name, value in values.items()):
                changes.note(trial, **values, revision=revision)
                changes.tally["done"] += 1
    return changes, new


def calculation_of(record: Record, row: Row) -> Calculation:
    assert record.value is not None, "a known result has a value"
    result = Calculation.of_value(record.value, record.uncertainty, row.properties)
    # A property may have the name of an objective, so only the row says what its outputs are.
    result.outputs = {VALUE: record.value}
    result.outputs |= {k: v for k, v in record.outputs.items() if math.isfinite(v)}
    result.errors |= record.errors
    if row.relaxed:
        from ase import Atoms

        atoms = row.relaxed  # less the arrays and notes of the program that wrote it
        bare = Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=atoms.pbc)
        result.relaxed_structure = structure_document(bare)
    return result
