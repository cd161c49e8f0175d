"""The `Campaign` that users get: the controller's, with ways to read its results."""

from mdts_workflows.campaign.campaign import ManagedCampaign


class Campaign(ManagedCampaign):
    pass
