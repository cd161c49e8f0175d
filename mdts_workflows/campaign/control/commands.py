"""What users ask of a stored campaign besides stepping it. Each waits for the lease."""

from collections.abc import Sequence

from mdts_workflows.campaign.control.controller import Controller
from mdts_workflows.campaign.control.queue import WAITING_STATES
from mdts_workflows.campaign.control.requeue import requeue
from mdts_workflows.campaign.storage.halting import lost_to_outage
from mdts_workflows.campaign.storage.screen import is_screening, screen_of
from mdts_workflows.campaign.storage.trial import now
from mdts_workflows.errors import InputError


def pause(controller: Controller) -> None:
    """Propose nothing more, and hold the Fireworks that have not started."""
    store, queue = controller.store, controller.queue
    if screen := controller.screen:
        pause(screen)
    with controller.holding():
        waiting = {j: fw for j, fw in queue.fireworks([]).items() if fw["state"] in WAITING_STATES}
        held = sorted({*controller.lease.campaign["paused_jobs"], *waiting})
        store.update(paused=True, paused_jobs=held)
        for firework in waiting.values():
            queue.set_state(firework, "PAUSED")


def restart(controller: Controller, workers: int, parallel: int | None) -> None:
    """Resume as a new run: `wall_time` counts from now, and what an outage failed is retried."""
    controller.store.update(workers=workers, started_at=now())
    if screen := screen_of(controller.store):
        screen.update(workers=parallel or workers, started_at=now())
    for each in filter(None, [awaited_screen(controller), controller]):
        if numbers := lost_to_outage(each.store, each.store.campaign()):
            retry(each, ["failed"], numbers)
    resume(controller)


def resume(controller: Controller) -> None:
    """Undo `pause`, though not the user's own `lpad pause_fws`, and forgive earlier failures."""
    if controller.store.campaign()["screen"] and (screen := controller.screen):
        resume(screen)
    with controller.holding() as outcome:
        held = controller.lease.campaign["paused_jobs"]
        for job, firework in controller.queue.fireworks([]).items() if held else ():
            if job in held and firework["state"] == "PAUSED":
                controller.queue.set_state(firework, "READY")
        outcome |= {"paused": False, "paused_jobs": [], "progress.halted": None}
        outcome["resumed_revision"] = controller.lease.revision


def retry(controller: Controller, states: Sequence[str], numbers: Sequence[int]) -> list[int]:
    """Give new Fireworks to the trials in `states`, or only to those of them in `numbers`."""
    store = controller.store
    store.check_can_continue()
    with controller.holding() as outcome:
        trials = store.select(states, numbers)
        if others := sorted(set(numbers) - {trial["number"] for trial in trials}):
            raise InputError(f"trial {others[0]} of '{store.name}' is not {' or '.join(states)}")
        requeue(store, controller.lease, controller.queue, trials)
        if trials:
            outcome |= {"resumed_revision": controller.lease.revision, "progress.halted": None}
    return [trial["number"] for trial in trials]


def retry_now(controller: Controller, numbers: Sequence[int], cancelled: bool) -> list[int]:
    """Queue these trials; or else all failed ones, an awaited screen's too."""
    states = ["failed", "cancelled"] if cancelled or numbers else ["failed"]
    retried = retry(controller, states, numbers)
    if not numbers and (screen := awaited_screen(controller)):
        retried += retry(screen, states, [])
    controller.step(propose=False)
    return retried


def delete(controller: Controller) -> None:
    """A deletion that was cut short can be repeated."""
    store = controller.store
    store.update(deleting=True)
    with controller.holding():
        if screen := controller.screen:
            delete(screen)
        controller.queue.delete_all()
        store.remove()


def awaited_screen(controller: Controller) -> Controller | None:
    return controller.screen if is_screening(controller.store.campaign()) else None
