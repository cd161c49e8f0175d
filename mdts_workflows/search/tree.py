"""The search tree. A node at depth d fixes the first d positions of the tree's order.

The tree is a function of the history alone: a node's figures are always recomputed from its own
trials and its children, so results may arrive in any order, or be taken back.
"""

import heapq
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mdts_workflows.arrays import Pattern
from mdts_workflows.search.strategy import SearchContext


class Node:
    """`visits` counts the trials at or below it that are done, pending or failed."""

    __slots__ = (
        *("best", "best_number", "children", "closed", "done", "parent", "path"),
        *("pending", "total", "trials", "visits", "worst"),
    )

    def __init__(self, path: bytes, parent: "Node | None") -> None:
        self.path = path  # a species index for each level
        self.parent = parent
        self.children: dict[int, Node] = {}
        self.trials: list[int] = []  # those played out from here
        self.closed = False  # nothing new is left below
        self.visits = self.pending = self.done = 0
        self.total = 0.0
        self.best, self.worst = -math.inf, math.inf
        self.best_number = -1

    @property
    def depth(self) -> int:
        return len(self.path)


class Tree:
    def __init__(self, context: SearchContext, order: Sequence[int] | None = None) -> None:
        self._context = context
        self.order = np.array(range(context.space.size) if order is None else order, np.intp)
        # Depths and paths in a trial's origin mean something only under the same order.
        self._name = zlib.crc32(self.order.astype("<i4").tobytes())
        self.root = Node(b"", None)
        self._nodes = {b"": self.root}
        self.node_of: dict[int, Node] = {}

    def origin(self, depth: int | None, closed: Iterable[Node] = ()) -> dict[str, Any]:
        """What a trial must record for `observe` to put it, and these closures, back."""
        origin: dict[str, Any] = {"tree": self._name, "depth": depth}
        if paths := [node.path.hex() for node in closed]:
            origin["closed"] = paths
        return origin

    def made(self, origin: dict[str, Any]) -> bool:
        return origin.get("tree") == self._name

    def partial(self, node: Node) -> Pattern:
        """The pattern that `node` fixes, with -1 elsewhere."""
        pattern = np.full(len(self.order), -1, np.int8)
        pattern[self.order[: node.depth]] = np.frombuffer(node.path, np.int8)
        return pattern

    def options(self, node: Node) -> list[int]:
        """The species that a child of `node` may have."""
        if node.depth == len(self.order):
            return []
        return self._context.space.options(self.partial(node), int(self.order[node.depth]))

    def child(self, node: Node, species: int) -> Node:
        if species not in node.children:
            child = Node(node.path + bytes([species]), node)
            self._nodes[child.path] = child
            # Sorted, so that sums over children do not depend on which came first.
            node.children = dict(sorted({**node.children, species: child}.items()))
        return node.children[species]

    def node(self, path: bytes) -> Node:
        known = len(path)
        while path[:known] not in self._nodes:
            known -= 1
        node = self._nodes[path[:known]]
        for species in path[known:]:
            node = self.child(node, species)
        return node

    def observe(self, numbers: Iterable[int]) -> None:
        """Backpropagate these new or changed trials."""
        stale: set[Node] = set()
        for number in numbers:
            node: Node | None = self.node_of.get(number) or self._attach(number)
            while node is not None and node not in stale:
                stale.add(node)
                node = node.parent
        history = self._context.history
        merits, states = history.merits, history.states
        for node in sorted(stale, key=lambda node: -len(node.path)):
            _recount(node, [(n, states.item(n), merits.item(n)) for n in node.trials])

    def _attach(self, number: int) -> Node:
        history = self._context.history
        origin = history.origins[number]
        path = history.patterns[number][self.order].tobytes()
        depth = None
        if self.made(origin):
            depth = origin["depth"]
            for closed in origin.get("closed", ()):
                self.node(bytes.fromhex(closed)).closed = True
        node = self._first_without_trial(path) if depth is None else self.node(path[:depth])
        node.trials.append(number)
        self.node_of[number] = node
        return node

    def _first_without_trial(self, path: bytes) -> Node:
        """Where a trial from elsewhere, such as a known result, would have been played out."""
        node = self.root
        for species in path:
            node = self.child(node, species)
            if not node.trials:
                break
        return node

    def summary(self, max_nodes: int) -> dict[str, Any]:
        """The tree's size, and its most visited nodes, each after its parent, in users' terms."""
        species, goal = self._context.problem.species, self._context.goal
        sign = next(iter(goal.signs.values())) if goal.is_plain else -1.0  # else, shortfalls
        top: list[dict[str, Any]] = []
        frontier = [(0, b"")]
        while frontier and len(top) < max_nodes:
            node = self._nodes[heapq.heappop(frontier)[1]]
            top.append(
                {
                    "path": [species[index] for index in node.path],
                    "visits": node.visits,
                    "mean": sign * node.total / node.done if node.done else None,
                    "best": sign * node.best if node.done else None,
                }
            )
            for child in node.children.values():
                if child.visits:
                    heapq.heappush(frontier, (-child.visits, child.path))
        depths = [node.depth for node in self._nodes.values() if node.visits]
        return {
            "depth": max(depths, default=0),
            "nodes": len(depths),
            "visits": self.root.visits,
            "order": self.order.tolist(),
            "top": top,
        }


@runtime_checkable
class KeepsTree(Protocol):
    """A strategy whose own tree `Search.tree` reports."""

    tree: Tree


def _recount(node: Node, own: list[tuple[int, str, float]]) -> None:
    visits = pending = done = 0
    total, best, worst, best_number = 0.0, -math.inf, math.inf, -1
    for number, state, merit in own:
        visits += state != "cancelled"
        pending += state == "pending"
        if state == "done":
            done += 1
            total += merit
            worst = min(worst, merit)
            if merit > best:
                best, best_number = merit, number
    for child in node.children.values():
        visits += child.visits
        pending += child.pending
        done += child.done
        total += child.total
        if child.worst < worst:
            worst = child.worst
        if child.best > best:
            best, best_number = child.best, child.best_number
    node.visits, node.pending, node.done, node.total = visits, pending, done, total
    node.best, node.worst, node.best_number = best, worst, best_number
