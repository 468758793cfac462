"""What a random warp program does, apart from how its code is laid out.

A plan is a list of steps, which every thread of a group takes in the same order. So no program can
deadlock, and its results do not depend on which thread runs first.
"""

from dataclasses import dataclass, field

SHUFFLES = [f"shfl.sync.{mode}.b32" for mode in ("up", "down", "bfly", "idx")]
VOTES = ["vote.sync.ballot.b32", *(f"vote.sync.{mode}.pred" for mode in ("all", "any", "uni"))]
REDUCTIONS = ["redux.sync.add.u32", "redux.sync.max.u32", "redux.sync.xor.b32", "match.any.sync.b32"]
LOCKS = ["cas", "exch", "or", "ticket", "flag"]


@dataclass(eq=False)
class Step:
    kind: str
    variant: str = ""
    count: int = 0
    bodies: list = field(default_factory=list)


class Planner:
    def __init__(self, random, threads):
        self.random = random
        self.threads = threads
        self.has_exits = random.random() < 0.35
        self.has_waits = random.random() < 0.5
        # With few kinds, like instructions are common, and so are the chances to confuse them.
        self.opcodes = random.sample(SHUFFLES * 2 + VOTES + REDUCTIONS, random.randint(1, 3))
        self.budget = random.randint(3, 6)

    def steps(self, is_whole, depth=0):
        """`is_whole` says that all the block's threads that have not exited take them."""
        count = self.random.randint(2, 4) if depth == 0 else self.random.randint(1, 2)
        return [self._step(is_whole, depth) for _ in range(count)]

    def _step(self, is_whole, depth):
        random = self.random
        self.budget -= 1
        kinds = ["collective"] * 5 + ["exchange"] * 2 + ["exit"] * self.has_exits
        kinds += ["lock", "lock", "relay", "update"] * self.has_waits
        kinds += ["count"] * is_whole
        kinds += ["repeat", "repeat", "split", "dwindle"] * (depth < 2 and self.budget > 0)
        match kind := random.choice(kinds):
            case "collective":
                return Step(kind, random.choice(self.opcodes))
            case "exchange":
                is_complete = is_whole and not self.has_exits and self.threads % 32 == 0
                ways = ["warp"] + ["block"] * 2 * is_whole + ["mbarrier", "named"] * is_complete
                return Step(kind, random.choice(ways))
            case "count":
                return Step(kind, random.choice(["popc", "and", "or"]))
            case "lock":
                return Step(kind, random.choice(LOCKS))
            case "repeat":
                return Step(kind, count=random.randint(2, 3), bodies=[self.steps(is_whole, depth + 1)])
            case "split":
                return Step(kind, bodies=[self.steps(False, depth + 1) for _ in range(random.randint(1, 2))])
            case "dwindle":
                return Step(kind, bodies=[self.steps(False, depth + 1)])
        return Step(kind)
