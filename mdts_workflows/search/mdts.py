"""The tree search of Dieb et al., Sci. Technol. Adv. Mater. 18, 498 (2017)."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from mdts_workflows.arrays import Pattern
from mdts_workflows.errors import InputError, suggest
from mdts_workflows.search.strategy import Proposal, SearchContext
from mdts_workflows.search.tree import Node, Tree

_DRAWS = 4
_LISTED = 64  # a node is given up once this many of its patterns prove to be repeats
_MOST_REPEATS = 200  # in one proposal; a symmetric space has endless subtrees of them


class Mdts:
    """`order` is "direct", "reversed", "random", or the positions from the root down."""

    def __init__(self, context: SearchContext, order: str | Sequence[int] = "reversed") -> None:
        self._context = context
        self.tree = Tree(context, _positions(order, context))
        self.j: dict[Node, float] = {}  # where it has grown beyond 1
        self._repeats = 0
        self._dead_ends: set[Node] = set()
        self._options: dict[Node, list[int]] = {}

    def observe(self, numbers: Sequence[int]) -> None:
        self.tree.observe(numbers)
        for origin in map(self._context.history.origins.__getitem__, numbers):
            if "dead_ends" in origin and self.tree.made(origin):
                for path, step in origin["dead_ends"]:
                    self._meet_dead_end(self.tree.node(bytes.fromhex(path)), step)

    def propose(self, rng: np.random.Generator) -> Proposal | None:
        budget, spent = self._context.budget, self._context.history.spent
        step = max((budget - spent) / budget, 0.1) if budget else 1.0
        closed: list[Node] = []
        dead_ends: list[list[str | float]] = []
        pattern, depth, self._repeats = None, None, 0
        while pattern is None and not self.tree.root.closed and self._repeats < _MOST_REPEATS:
            node = self._unplayed_sibling() or self._select(rng)
            if self._is_unplayed(node):
                pattern, depth = self._play_out(node, rng), node.depth
            elif not self._options[node]:
                self._meet_dead_end(node, step)
                dead_ends.append([node.path.hex(), step])
            if pattern is None:
                node.closed = True
                closed.append(node)
        if pattern is None:
            pattern, depth = self._context.unseen.draw(rng), None
        if pattern is None:
            return None
        origin = self.tree.origin(depth, closed)
        return Proposal(pattern, {**origin, "dead_ends": dead_ends} if dead_ends else origin)

    def _meet_dead_end(self, leaf: Node, step: float) -> None:
        """Every choice that led to a leaf with only one pattern explores more from now on."""
        if leaf not in self._dead_ends:
            self._dead_ends.add(leaf)
            node = leaf.parent
            while node is not None:
                self.j[node] = self.j.get(node, 1.0) + step
                node = node.parent

    def _unplayed_sibling(self) -> Node | None:
        """An expansion plays out every child before the next selection starts."""
        last = self.tree.node_of.get(len(self._context.history) - 1)
        if last is None or last.parent is None:
            return None
        return next(filter(self._is_unplayed, self._open_children(last.parent)), None)

    def _select(self, rng: np.random.Generator) -> Node:
        """Descend to a node that awaits its playout, or to one with nothing left below it."""
        node = self.tree.root
        while children := self._open_children(node):
            scores = [upper_bound(child, node, self.j.get(node, 1.0)) for child in children]
            highest = max(scores)
            tied = [c for c, score in zip(children, scores, strict=True) if score == highest]
            node = tied[rng.integers(len(tied))] if len(tied) > 1 else tied[0]
            if self._is_unplayed(node):
                break
        return node

    @staticmethod
    def _is_unplayed(node: Node) -> bool:
        return not node.visits and node.parent is not None

    def _open_children(self, node: Node) -> list[Node]:
        if node not in self._options:
            options = self.tree.options(node)
            is_dead_end = len(options) == 1 and node.trials and len(self._first(node, 2)) < 2
            self._options[node] = [] if is_dead_end else options
        children = (self.tree.child(node, species) for species in self._options[node])
        return [child for child in children if not child.closed]

    def _first(self, node: Node, count: int) -> list[Pattern]:
        return list(islice(self._context.space.completions(self.tree.partial(node)), count))

    def _play_out(self, node: Node, rng: np.random.Generator) -> Pattern | None:
        partial = self.tree.partial(node)
        for _ in range(_DRAWS):
            pattern = self._context.space.complete(partial, rng)
            if pattern is None or self._is_new(pattern):
                return pattern
        listed = islice(self._context.space.completions(partial), _LISTED)
        return next(filter(self._is_new, listed), None)

    def _is_new(self, pattern: Pattern) -> bool:
        is_new = self._context.is_new(pattern)
        self._repeats += not is_new
        return is_new


def upper_bound(node: Node, parent: Node, j: float) -> float:
    """The paper's equations 2 and 4. A pending trial counts as the parent's worst merit."""
    if not node.visits:
        return math.inf
    if not parent.done:
        return -node.visits
    # Merits are taken from the parent's worst, so that virtual losses add nothing.
    gain = node.total - node.done * parent.worst
    mean = gain / (node.done + node.pending) if node.done else 0.0
    c = math.sqrt(2) * j / 4 * (parent.best - parent.worst)
    if not c:
        return -node.visits
    return mean + c * math.sqrt(2 * math.log(parent.visits) / node.visits)


def _positions(order: str | Sequence[int], context: SearchContext) -> list[int]:
    direct = list(range(context.space.size))
    if isinstance(order, str):
        named: dict[str, list[int]] = {
            "direct": direct,
            "reversed": direct[::-1],
            "random": np.random.default_rng(context.seed).permutation(direct).tolist(),
        }
        if (name := order.strip().lower()) not in named:
            raise InputError(f"options.order: unknown order '{order}'; {suggest(order, named)}")
        return named[name]
    given = np.atleast_1d(np.array(order, object)).tolist()
    if len(given) != len(direct) or any(position not in given for position in direct):
        raise InputError(
            f"options.order: a list must hold each variable position, 0 to {direct[-1]}, once"
        )
    return [int(position) for position in given]
