"""Questions about the flow graph of a function of printed IR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ptxlate.codegen.text import Block


def reached_from(blocks: dict[str, Block], starts: Iterable[str]) -> set[str]:
    """The blocks at the end of a path of at least one branch."""
    reached: set[str] = set()
    pending = list(starts)
    while pending:
        for label in blocks[pending.pop()].successors:
            if label not in reached:
                reached.add(label)
                pending.append(label)
    return reached


def in_or_after_loops(blocks: dict[str, Block]) -> set[str]:
    """What is left when blocks without predecessors are taken away until there is none."""
    entries = dict.fromkeys(blocks, 0)
    for _, target in edges(blocks):
        entries[target] += 1
    free = [label for label, number in entries.items() if not number]
    while free:
        for target in blocks[free.pop()].successors:
            entries[target] -= 1
            if not entries[target]:
                free.append(target)
    return {label for label, number in entries.items() if number}


def edges(blocks: dict[str, Block]) -> Iterator[tuple[str, str]]:
    return ((label, target) for label, block in blocks.items() for target in block.successors)


def predecessors_of(blocks: dict[str, Block]) -> dict[str, list[str]]:
    predecessors: dict[str, list[str]] = {label: [] for label in blocks}
    for source, target in edges(blocks):
        predecessors[target].append(source)
    return predecessors


def cycles(
    blocks: dict[str, Block], predecessors: dict[str, list[str]], region: set[str]
) -> list[dict[str, None]]:
    """The strongly connected components of several blocks within `region`, by Kosaraju's method."""
    finished: list[str] = []
    unseen = set(region)
    stack = [("", iter(sorted(region)))]
    while stack:
        if label := next((label for label in stack[-1][1] if label in unseen), None):
            unseen.remove(label)
            stack.append((label, iter(blocks[label].successors)))
        else:
            finished.append(stack.pop()[0])
    components = []
    left = set(region)
    for root in reversed(finished):
        component: dict[str, None] = {}
        pending = [root]
        while pending:
            if (label := pending.pop()) in left:
                left.remove(label)
                component[label] = None
                pending += predecessors[label]
        components.append(component)
    return [component for component in components if len(component) > 1]
