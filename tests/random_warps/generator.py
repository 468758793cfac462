"""A race-free kernel from a seed, whose threads take the same steps by different code.

Branches, calls and loops are laid out so that the lanes of one mask reach a step at different instructions,
in different rounds, or at different depths of a recursion.
"""

import itertools
import math
from dataclasses import dataclass, replace
from random import Random

from tests.random_warps import steps
from tests.random_warps.plans import Planner

_BLOCKS = [(32, 1, 1), (64, 1, 1), (64, 1, 1), (48, 1, 1), (96, 1, 1), (16, 4, 1), (32, 2, 1), (8, 5, 1)]
_IDENTITY = f"""{steps.REGISTERS} .reg .b32 %x, %t, %lane, %mask, %rounds; .reg .b64 %out; .reg .pred %true;
    mov.u32 %a, %tid.x; mov.u32 %b, %tid.y; mov.u32 %c, %ntid.x; mad.lo.u32 %t, %b, %c, %a;
    mov.u32 %lane, %laneid; mov.pred %true, 1;"""
_PARAMETERS = (("b32", "x"), ("b32", "mask"), ("b32", "rounds"), ("b64", "out"))


@dataclass(frozen=True)
class Program:
    source: str
    block: tuple


@dataclass(frozen=True)
class _Place:
    mask: str = "-1"
    is_aligned: bool = True  # all threads that come to a step here come to this very code, together
    depth: int = 0


def generate(seed):
    return _Writer(seed).program()


class _Writer:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.block = random.choice(_BLOCKS)
        self.threads = math.prod(self.block)
        self.planner = Planner(random, self.threads)
        self.wildness = random.choice([0.1, 0.3, 0.5])
        self.has_calls = random.random() < 0.5
        self.numbers = itertools.count()
        self.functions = []
        self.written = {}  # the function that there is already for some steps

    def program(self):
        body = self.sequence(self.planner.steps(is_whole=True), _Place())
        clear = " ".join(
            f"mov.u32 %d, {array}; mad.lo.u32 %b, %t, 4, %d; {guard} st.shared.u32 [%b], 0;"
            for array, guard in (("slots", ""), ("flags", ""), ("locks", "@%p"))
        )
        source = f""".version 8.0
.target sm_80
.address_size 64
{steps.SHARED}
{"".join(self.functions)}
.visible .entry test(.param .b64 results)
{{
    {_IDENTITY} ld.param.b64 %out, [results]; setp.lt.u32 %p, %t, 4; {clear}
    mov.u32 %d, arrivals; mad.lo.u32 %b, %t, 8, %d; @%p mbarrier.init.shared.b64 [%b], 32; bar.sync 0;
    mad.lo.u32 %x, %t, 0x9E3779B1, {self.random.getrandbits(32)}; {steps.private(self.random)}
    {body} {steps.finish()} ret;
}}
"""
        lines = (line.strip() for line in source.replace("; ", ";\n").splitlines())
        return Program("\n".join(filter(None, lines)) + "\n", self.block)

    def label(self):
        return f"L{next(self.numbers)}"

    def register(self):
        name = f"%r{next(self.numbers)}"
        return name, f".reg .b32 {name};"

    def test(self, is_rare=False):
        """Sets %p: by the thread's value, or by its place in ways that may or may not part a warp."""
        shift = self.random.randint(8, 28)
        by_value = f"bfe.u32 %a, %x, {shift}, {2 if is_rare else 1}; setp.eq.u32 %p, %a, 0;"
        by_place = [
            f"setp.lt.u32 %p, %t, {self.random.choice([1, 16, 32, 40])};",
            f"and.b32 %a, %t, {self.random.choice([1, 16, 32])}; setp.ne.u32 %p, %a, 0;",
            "mov.u32 %a, %tid.y; setp.eq.u32 %p, %a, 1;",
        ]
        return self.random.choice([by_value] * 4 + by_place)

    def sequence(self, plan, place):
        random = self.random
        if place.depth < 3 and random.random() < self.wildness / (1 + place.depth):
            cut = random.randint(0, len(plan) - 1)
            end = random.randint(cut + 1, len(plan))
            inner = replace(place, depth=place.depth + 1)
            middle = random.choice([self.fork] + [self.call] * self.has_calls)(plan[cut:end], inner)
            return " ".join(
                [
                    *(self.step(s, place) for s in plan[:cut]),
                    middle,
                    *(self.step(s, place) for s in plan[end:]),
                ]
            )
        return " ".join(self.step(step, place) for step in plan)

    def either(self, test, yes, no):
        other, end = self.label(), self.label()
        return f"{test} @!%p bra {other}; {yes} bra {end}; {other}: {no} {end}:"

    def fork(self, plan, place):
        apart = replace(place, is_aligned=False)
        return self.either(
            self.test(), *(steps.private(self.random) + self.sequence(plan, apart) for _ in "ab")
        )

    def step(self, step, place):
        random, mask = self.random, place.mask
        is_complete = mask == "-1" and self.threads % 32 == 0 and not self.planner.has_exits
        delay = self.delay() if random.random() < 0.1 else ""
        match step.kind:
            case "collective":
                return delay + steps.collective(random, step.variant, mask, is_complete)
            case "exchange":
                return delay + steps.exchange(
                    random, step.variant, mask, self.threads, place.is_aligned, self.label
                )
            case "count":
                return steps.count(random, step.variant)
            case "exit":
                return steps.leave(self.test(is_rare=True), self.label)
            case "lock":
                return steps.lock(random, step.variant, self.label)
            case "update":
                return steps.update(self.label)
            case "relay":
                return steps.relay(mask, self.label)
        return getattr(self, step.kind)(step, place)

    def delay(self):
        top = self.label()
        again = f"sub.u32 %c, %c, 1; setp.ge.s32 %p, %c, 0; @%p bra {top};"
        return f"and.b32 %c, %x, 3; {top}: {steps.private(self.random)} {again}"

    def split(self, step, place):
        """Each side has a mask, and steps, of its own."""
        (yes, first), (no, second) = self.register(), self.register()
        votes = f"vote.sync.ballot.b32 {yes}, %p, {place.mask}; vote.sync.ballot.b32 {no}, !%p, {place.mask};"
        sides = [
            self.sequence(body, replace(place, mask=mask, is_aligned=False))
            for body, mask in zip(step.bodies, (yes, no), strict=False)
        ]
        return first + second + self.either(self.test() + votes, *[*sides, ""][:2])

    def dwindle(self, step, place):
        """A loop of up to three rounds, which lanes leave one after another."""
        (mask, first), (left, second), top, end = self.register(), self.register(), self.label(), self.label()
        body = self.sequence(step.bodies[0], replace(place, mask=mask, is_aligned=False))
        return f"""{first} {second} mov.b32 {mask}, {place.mask}; bfe.u32 {left}, %x, 5, 2;
            {top}: setp.ne.u32 %p, {left}, 0; vote.sync.ballot.b32 {mask}, %p, {mask}; @!%p bra {end};
            sub.u32 {left}, {left}, 1; {body} bra {top}; {end}:"""

    def repeat(self, step, place):
        """The same number of rounds for all, but not always in step."""
        (left, declared), top, inside = self.register(), self.label(), self.label()
        odd = ["peeled", "idling", "two entries"] + ["recursive"] * self.has_calls
        shape = self.random.choice(odd) if self.random.random() < self.wildness * 1.5 else "plain"
        place = replace(place, is_aligned=place.is_aligned and shape == "plain", depth=place.depth + 1)
        if shape == "recursive":
            return self.call_of(self.function(step.bodies[0], place, recurses=True), place, step.count)
        start, before = f"{declared} mov.u32 {left}, {step.count};", ""
        if shape == "peeled":
            once = f"{self.sequence(step.bodies[0], place)} sub.u32 {left}, {left}, 1;"
            start += self.either(self.test(), once, "")
        elif shape == "idling":
            before = (
                f"{steps.private(self.random)} and.b32 %a, %x, 0x300; setp.eq.u32 %p, %a, 0; @%p bra {top};"
            )
        elif shape == "two entries":
            start += f"{self.test()} @%p bra {inside};"
            before = steps.private(self.random)
        return f"""{start} {top}: {before} {inside}: {self.sequence(step.bodies[0], place)}
            sub.u32 {left}, {left}, 1; setp.ne.u32 %p, {left}, 0; @%p bra {top};"""

    def call(self, plan, place):
        key = (*plan, place.mask == "-1")
        if key not in self.written or self.random.random() < 0.4:
            self.written[key] = self.function(plan, place)
        if self.random.random() < 0.75:
            return self.call_of(self.written[key], place)
        other, prototype = self.function(plan, place), self.label()
        choice = (
            f"{self.test()} mov.u64 %u, {self.written[key]}; mov.u64 %v, {other}; selp.b64 %u, %u, %v, %p;"
        )
        formals = ", ".join(f".param .{type} _" for type, _ in _PARAMETERS)
        return f"{choice} {prototype}: .callprototype (.param .b32 _) _ ({formals}); " + (
            self.call_of("%u", place, more=f", {prototype}")
        )

    def call_of(self, target, place, rounds=0, more=""):
        values = "%x", place.mask, rounds, "%out"
        passed = " ".join(
            f".param .{type} {name}_given; st.param.{type} [{name}_given], {value};"
            for (type, name), value in zip(_PARAMETERS, values, strict=True)
        )
        names = ", ".join(f"{name}_given" for _, name in _PARAMETERS)
        return (
            f"{{ {passed} .param .b32 got; call (got), {target}, ({names}){more}; ld.param.b32 %x, [got]; }}"
        )

    def function(self, plan, place, recurses=False):
        name = f"f{next(self.numbers)}"
        inner = replace(place, mask="-1" if place.mask == "-1" else "%mask", is_aligned=False)
        body = self.sequence(plan, inner)
        if recurses:  # a value in a register and one in the frame outlive the call
            (kept, declared), end = self.register(), self.label()
            body += f"""{declared} .local .b32 aside; mov.b32 {kept}, %x; sub.u32 %rounds, %rounds, 1;
                not.b32 %a, %x; st.local.b32 [aside], %a; setp.eq.u32 %p, %rounds, 0; @%p bra {end};
                {self.call_of(name, inner, "%rounds")} {end}: """
            body += f"ld.local.b32 %a, [aside]; mad.lo.u32 %x, %x, %a, {kept};"
        formals = ", ".join(f".param .{type} {formal}" for type, formal in _PARAMETERS)
        loads = " ".join(f"ld.param.{type} %{formal}, [{formal}];" for type, formal in _PARAMETERS)
        self.functions.append(
            f".func (.param .b32 result) {name}({formals})\n"
            f"{{\n{_IDENTITY} {loads} {body} st.param.b32 [result], %x; ret; \n}}\n"
        )
        return name
