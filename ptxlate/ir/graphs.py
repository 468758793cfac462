"""Walks over any directed graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def reachable(starts: Iterable[_Node], successors: Callable[[_Node], Iterable[_Node]]) -> dict[_Node, None]:
    """The starts and all that they lead to, in an order that does not depend on addresses."""
    found = dict.fromkeys(starts)
    pending = list(found)
    while pending:
        for node in successors(pending.pop()):
            if node not in found:
                found[node] = None
                pending.append(node)
    return found


def reverse_post_order(entry: _Node, successors: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    seen, order = {entry}, []
    stack = [(entry, iter(successors(entry)))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(successors(node))))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def components(order: list[_Node], predecessors: Callable[[_Node], Iterable[_Node]]) -> list[list[_Node]]:
    """The strongly connected components of nodes in reverse post-order. All keep that order."""
    number = {node: index for index, node in enumerate(order)}
    left = set(order)
    found = []
    for node in order:
        if node in left:
            component = reachable([node], lambda later: [p for p in predecessors(later) if p in left])
            left.difference_update(component)
            found.append(sorted(component, key=number.__getitem__))
    return found


def immediate_dominators(
    order: list[_Node], predecessors: Callable[[_Node], Iterable[_Node]]
) -> dict[_Node, _Node]:
    """Cooper, Harvey and Kennedy's iteration over nodes in reverse post-order. The first maps to itself."""
    number = {node: index for index, node in enumerate(order)}
    parents = [0] + [-1] * (len(order) - 1)
    changed = True
    while changed:
        changed = False
        for index, node in enumerate(order[1:], 1):
            best = -1
            for other in sorted((number[p] for p in predecessors(node) if p in number), reverse=True):
                if parents[other] < 0:
                    continue
                while best >= 0 and other != best:
                    other, best = min(other, best), parents[max(other, best)]
                best = other
            changed |= parents[index] != best
            parents[index] = best
    return {node: order[parent] for node, parent in zip(order, parents, strict=True)}
