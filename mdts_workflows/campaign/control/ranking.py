"""The best trials, for whoever reads a campaign.

Each step stores the goal's leaders. A reader checks that no trial has changed since, and asks the
goal itself if one has, as after a step that was killed, or if it wants more than are kept.
"""

import time

from mdts_workflows.campaign.storage.documents import CampaignDocument, Leaders
from mdts_workflows.campaign.storage.leaders import LEADERS_KEPT, judge_stored, stored_leaders
from mdts_workflows.campaign.storage.process import is_alive
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Trial

WAIT_SECONDS = 1.0  # for a step that is under way, which is quicker than judging a large campaign


def ranking(store: Store, k: int) -> list[Trial]:
    """The best `k` trials within the goal's limits, best first."""
    leaders = _leaders(store, k)
    return _trials(store, leaders, leaders["ranking"][: max(k, 0)])


def front(store: Store) -> list[Trial]:
    """The trials that no other is better than."""
    leaders = _leaders(store, 1)
    return _trials(store, leaders, leaders["front"])


def _trials(store: Store, leaders: Leaders, numbers: list[int]) -> list[Trial]:
    found, estimates = store.numbered(numbers), dict(leaders["estimates"])
    return [Trial.from_document(found[n], estimates.get(n)) for n in numbers if n in found]


def _leaders(store: Store, count: int) -> Leaders:
    revision, deadline = store.latest_revision(), time.monotonic() + WAIT_SECONDS
    while not (leaders := stored_leaders(campaign := store.campaign(), revision)):
        if not _is_being_stepped(campaign) or time.monotonic() > deadline:
            leaders = _judge(store, campaign, revision, max(count, LEADERS_KEPT))
            store.offer_leaders({**leaders, "ranking": leaders["ranking"][:LEADERS_KEPT]}, campaign)
            return leaders
        time.sleep(0.01)
    if count > LEADERS_KEPT == len(leaders["ranking"]):
        return _judge(store, campaign, revision, count)
    return leaders


def _is_being_stepped(campaign: CampaignDocument) -> bool:
    holder = campaign["lease"]["holder"]
    return bool(holder) and is_alive(holder) is not False


def _judge(store: Store, campaign: CampaignDocument, revision: int, count: int) -> Leaders:
    if leaders := judge_stored(store, campaign, revision, count):
        return leaders
    from mdts_workflows.campaign.control.planner import Planner

    planner = Planner(store)
    planner.sync(campaign, revision)
    return planner.leaders(campaign, count)
