"""The tree of one proposal. A node is a pattern that a playout from its parent found."""

from dataclasses import dataclass, field

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Pattern

# A node has up to its breadth, times its visits to the power `WIDENING`, children.
ROOT_BREADTH, BREADTH, WIDENING = 1.4, 1.0, 0.6
EXPLORATION = 0.5


@dataclass(eq=False)
class Branch:
    pattern: Pattern
    parent: "Branch | None"
    """The root's children have none."""
    weights: Floats | None = None
    """Of the outputs, in the playout that found it."""
    operations: Integers | None = None
    """Those that come nearest to keeping the pattern, once a playout has asked."""
    best: float = -np.inf
    """The highest worth at or below it."""
    visits: int = 1
    children: list["Branch"] = field(default_factory=list)


class Branches:
    """The root has no pattern. Its first children are the `leaders`, which have no worth yet."""

    def __init__(self, leaders: Pattern) -> None:
        self._top = [Branch(pattern, None) for pattern in leaders]
        self._leaders, self._visits = len(leaders), 0
        self._worths: set[float] = set()

    def select(self) -> Branch | None:
        """Down the highest upper confidence bounds, to a node with room; None for the root."""
        self._visits += 1
        node, children, visits = None, self._top, self._visits
        room = ROOT_BREADTH * visits**WIDENING + self._leaders
        while children and len(children) + 1 >= room:
            node = children[int(np.argmax(self._upper_bounds(children, visits)))]
            children, visits = node.children, node.visits
            node.visits += 1
            room = BREADTH * visits**WIDENING
        return node

    def add(self, child: Branch, worth: float) -> None:
        """Backpropagate a playout. One that found a copy of another node adds no node."""
        if worth not in self._worths:
            self._worths.add(worth)
            (child.parent.children if child.parent else self._top).append(child)
        node: Branch | None = child
        while node is not None:
            node.best, node = max(node.best, worth), node.parent

    def _upper_bounds(self, children: list[Branch], visits: int) -> Floats:
        """By rank, since worths are logarithms that can be far apart."""
        best, tried = np.array([(child.best, child.visits) for child in children]).T
        below = np.searchsorted(sorted(self._worths), best) / max(len(self._worths), 1)
        ranks = np.where(best == -np.inf, 1, below)
        return np.asarray(ranks + EXPLORATION * np.sqrt(np.log(visits) / tried))
