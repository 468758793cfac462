"""Keeps the back end from faults in its handling of control flow."""

from __future__ import annotations

import re

from ptxlate.codegen.graph import cycles, edges, in_or_after_loops, predecessors_of
from ptxlate.codegen.text import FLAGS, NAME, Block, Function
from ptxlate.targets import Target

_HEAD = re.compile(rf".*\n(?:  {NAME} = phi .*\n)*")
_PHI = re.compile(rf"^  ({NAME}) = phi {FLAGS}(.*?) (\[ .*)\n", re.MULTILINE)
_INCOMING = re.compile(rf"\[ (.*?), ({NAME}) \]")
_RETURNS_VALUE = re.compile(r"^  ret (?!void)", re.MULTILINE)
_TRAP = re.compile(r"^ +(?:tail )?call void @llvm\.trap\(\).*", re.MULTILINE)


def make_reducible(function: Function, target: Target) -> None:
    """Give each loop one entry: a switch, through which every branch to any of the old entries goes."""
    blocks = function.blocks()
    regions = [in_or_after_loops(blocks)]
    predecessors = predecessors_of(blocks)
    while regions:
        for cycle in cycles(blocks, predecessors, regions.pop()):
            entries = [label for label in cycle if not cycle.keys() >= set(predecessors[label])]
            if len(entries) > 1:
                _join_entries(function, blocks, entries, set(cycle))
                blocks = function.blocks()
                predecessors = predecessors_of(blocks)
            regions.append(cycle.keys() - entries)


def _join_entries(function: Function, blocks: dict[str, Block], entries: list[str], cycle: set[str]) -> None:
    texts = {label: block.text for label, block in blocks.items()}
    preheader, latch, header, choice = (function.new_name() for _ in range(4))
    # Each edge gets a block of its own, and each phi node moves to the header, under its old name.
    ways = {edge: function.new_name() for edge in dict.fromkeys(edges(blocks)) if edge[1] in entries}
    phis = {choice: ("i32", {way: str(entries.index(entry)) for (_, entry), way in ways.items()})}
    for entry in entries:
        for name, type, incoming in _PHI.findall(texts[entry]):
            phis[name] = type, {ways[source, entry]: x for x, source in _INCOMING.findall(incoming)}
        texts[entry] = _PHI.sub("", texts[entry])
    funnels: dict[str, list[str]] = {preheader: [], latch: []}
    for (source, entry), way in ways.items():
        funnel = latch if source in cycle else preheader
        funnels[funnel].append(way)
        texts[source] = re.sub(rf"label {re.escape(entry)}(?![^\s,])", f"label {way}", texts[source])
        texts[way] = f"{way[1:]}:\n  br label {funnel}"
    texts |= {label: f"{label[1:]}:\n" for label in (preheader, latch, header)}
    for name, (type, values) in phis.items():
        parts = {funnel: function.new_name() for funnel in funnels}
        for funnel, part in parts.items():
            texts[funnel] += _phi(part, type, {way: values.get(way, "poison") for way in funnels[funnel]})
        texts[header] += _phi(name, type, parts)
    for funnel in funnels:
        texts[funnel] += f"  br label {header}"
    cases = "".join(f"    i32 {number}, label {entry}\n" for number, entry in enumerate(entries) if number)
    texts[header] += f"  switch i32 {choice}, label {entries[0]} [\n{cases}  ]"
    function.set_blocks(texts)


def _phi(name: str, type: str, values: dict[str, str]) -> str:
    return f"  {name} = phi {type} {', '.join(f'[ {x}, {source} ]' for source, x in values.items())}\n"


def shield_else_blocks(function: Function, target: Target) -> None:
    """The structuriser hoists from a branch's target whose only successor has phi nodes.

    Earlier passes of the back end put free instructions of their own there, so it is the shape that must go:
    each such block is cut in two. LLVM does not join a block whose address is taken to the one before.

    That also keeps a loop's only latch where it is empty. With several, lanes that wait at one of them
    get the values that the header's predicates have in the next round.
    """
    blocks = function.blocks()
    predecessors = predecessors_of(blocks)

    def is_exposed(block: Block) -> bool:
        sources = [blocks[label] for label in predecessors[block.label]]
        if len(block.successors) != 1:  # the back end joins returns with a phi node
            return bool(sources) and bool(_RETURNS_VALUE.search(block.text))
        join = block.successors[0]
        # A switch becomes several branches, of which this block's may not lead to the join.
        is_skipped = all(join in source.successors and "\n  switch " not in source.text for source in sources)
        return " = phi " in blocks[join].text and not is_skipped

    def cut(block: Block) -> str:
        head, half = _HEAD.match(block.text), function.new_name()
        assert head
        return (
            f"{head[0]}  call void @llvm.sideeffect()\n  br label {half}\n\n{half[1:]}:\n"
            f"  {function.new_name()} = freeze ptr blockaddress({function.name}, {half})\n"
            + block.text[head.end() :]
        )

    function.set_blocks({label: cut(b) if is_exposed(b) else b.text for label, b in blocks.items()})


def pad_traps(function: Function, target: Target) -> None:
    """Follow each trap with an instruction that makes no code."""
    if "simulated_trap" in target.features and "@llvm.trap(" in function.body:
        function.body = _TRAP.sub(r"\g<0>\n  call void @llvm.amdgcn.wave.barrier()", function.body)
