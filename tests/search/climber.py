"""A user's strategy."""

from mdts_workflows.search.strategy import Proposal


class Climber:
    """Changes the best pattern a little. It often repeats itself, which the search must absorb."""

    def __init__(self, context, steps=1):
        self.context, self.steps = context, steps

    def observe(self, numbers):
        pass

    def propose(self, rng):
        history = self.context.history
        if history.best is None:
            return None
        pattern = history.patterns[history.best]
        for _ in range(self.steps):
            if (pattern := self.context.space.mutate(pattern, rng)) is None:
                return None
        return Proposal(pattern, {"parent": history.best})
