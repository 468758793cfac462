"""The loop in which lanes take turns.

Each lane has a place: a number for where it goes on, under a `State`. In each turn all lanes that may go on
run to their next stop. A lane at a meeting may, once all its members that are still in the region have the
same place and the same mask. The loop ends for the whole wave at once, so each turn starts with all lanes.
"""

from __future__ import annotations

from ptxlate.ir.edit import Cursor
from ptxlate.ir.model import Block, Instruction, Operand, Register, Vector
from ptxlate.isa.types import B32, PRED, U32
from ptxlate.passes.lanes.stops import State

_NUMBER = State.POLLING - 1


class Turns:
    def __init__(self, like: Instruction) -> None:
        self._like = like
        self._place, self._members = Register("place", U32), Register("members", B32)
        self._end = Block("end_of_turn", pinned=True)
        self._resumes: list[Block] = []
        self._exits: list[Block] = []
        self._states: set[State] = set()

    def place_of(self, resume: Block, state: State = State.READY) -> int:
        blocks = self._exits if state is State.DONE else self._resumes
        blocks.append(resume)
        self._states.add(state)
        return state | len(blocks) - 1

    def stop(self, cursor: Cursor, place: Operand | int, members: Operand | int = 0) -> None:
        """End a lane's turn."""
        cursor.do("mov.u32", self._place, place)
        cursor.do("mov.b32", self._members, members)
        cursor.jump(self._end)

    def trap(self, cursor: Cursor) -> None:
        """In the code itself, a trap would be a way out of the loop, and wait for the other lanes to end."""
        self._states.add(State.TRAPPED)
        self.stop(cursor, State.TRAPPED)

    def build(self, entry: Cursor, first: Block, is_packed: bool, counts_exits: bool) -> None:
        """`entry` is where the region is entered, on the way to `first`."""
        cursor = Cursor(self._end, self._like)
        if not self._resumes:  # one turn is enough
            entry.jump(first)
            self._trap_and_leave(cursor)
            return
        entry.do("mov.u32", self._place, self.place_of(first))
        entry.do("mov.b32", self._members, 0)
        has_left = entry.value("has_left", "mov.pred", 0, type=PRED) if counts_exits else None
        turn = Block("turn", pinned=True)
        entry.jump(turn)
        cursor.jump(turn)
        cursor = Cursor(turn, self._like)
        inside = cursor.value("inside", "setp.lt.u32", self._place, State.DONE)
        if has_left:
            self._count_exit(cursor, inside, has_left)
        goes_on = cursor.value("goes_on", "wave.any", inside)
        if State.TRAPPED in self._states:
            calm = cursor.value(
                "calm",
                "not.pred",
                cursor.value("trapped", "wave.any", self._is(cursor, State.TRAPPED)),
                type=PRED,
            )
            cursor.do("and.pred", goes_on, goes_on, calm)
        after = Block("after_turns")
        self._go_on_if(cursor, goes_on, after, "choose")
        self._trap_and_leave(Cursor(after, self._like))
        ready = (
            self._ready(cursor, inside, is_packed)
            if any(State.LOOSE <= s < State.DONE for s in self._states)
            else inside
        )
        self._go_on_if(cursor, ready, self._end, "resume")
        cursor.switch(cursor.value("number", "and.b32", self._place, _NUMBER), self._resumes)

    @staticmethod
    def _go_on_if(cursor: Cursor, condition: Register, otherwise: Block, name: str) -> None:
        cursor.branch(condition, following := Block(name), otherwise)
        cursor.block = following

    def _is(self, cursor: Cursor, state: State) -> Register:
        return cursor.value(
            state.name.lower(), "setp.eq.u32", cursor.value("state", "and.b32", self._place, ~_NUMBER), state
        )

    def _trap_and_leave(self, cursor: Cursor) -> None:
        trap = Block("trap")
        Cursor(trap, self._like).do("trap")
        if State.TRAPPED in self._states:
            cursor.branch(
                cursor.value("trapped", "wave.any", self._is(cursor, State.TRAPPED)),
                trap,
                rest := Block("leave"),
            )
            cursor.block = rest
        cursor.switch(cursor.value("number", "and.b32", self._place, _NUMBER), self._exits or [trap])

    def _count_exit(self, cursor: Cursor, inside: Register, has_left: Register) -> None:
        """Tell the barriers as soon as a warp has ended: the other warp of its wave may be waiting at one."""
        ended = cursor.value("ended", "setp.eq.b32", cursor.value("alive", "vote.ballot.b32", inside), 0)
        counted = Block("exit_counted")
        self._go_on_if(cursor, cursor.value("is_new", "xor.pred", ended, has_left), counted, "count_exit")
        cursor.do("named.leave")
        cursor.jump(counted)
        cursor.block = counted
        cursor.do("mov.pred", has_left, ended)

    def _ready(self, cursor: Cursor, inside: Register, is_packed: bool) -> Register:
        key = cursor.value("key", "mov.b64", Vector((self._place, self._members)))
        absent = cursor.value("absent", "not.b32", cursor.value("peers", "match.any.sync.b64", key, -1))
        awaited = cursor.value(
            "awaited", "and.b32", self._members, cursor.value("alive", "vote.ballot.b32", inside)
        )
        ready = cursor.value(
            "ready", "setp.eq.and.b32", cursor.value("missing", "and.b32", awaited, absent), 0, inside
        )
        self._release_stuck(cursor, inside, ready)
        if is_packed and State.BARRIER in self._states:
            at_barrier = cursor.value("at_barrier", "and.pred", self._is(cursor, State.BARRIER), ready)
            is_early = cursor.value(
                "is_early", "wave.any", cursor.value("elsewhere", "xor.pred", inside, at_barrier)
            )
            cursor.do("xor.pred", ready, ready, cursor.value("held", "and.pred", at_barrier, is_early))
        return ready

    def _release_stuck(self, cursor: Cursor, inside: Register, ready: Register) -> None:
        """When no lane of a warp can go on, those at the first place do, with the lanes that have come.

        That is how a loose instruction completes. For a meeting it means that its mask named a lane that
        never comes, which PTX leaves undefined, and which lockstep forgives too.
        """
        moving = cursor.value("moving", "vote.ballot.b32", ready)
        is_stuck = cursor.value("is_stuck", "setp.eq.and.b32", moving, 0, inside)
        if {
            State.LOOSE,
            State.POLLING,
        } <= self._states:  # a lane that polls may be waiting for the loose ones
            polls = cursor.value("polls", "vote.any.pred", self._is(cursor, State.POLLING))
            cursor.do(
                "or.pred",
                is_stuck,
                is_stuck,
                cursor.value("gives_up", "and.pred", polls, self._is(cursor, State.LOOSE)),
            )
        chosen = Block("chosen")
        self._go_on_if(cursor, cursor.value("any_stuck", "wave.any", is_stuck), chosen, "unstick")
        first = cursor.value(
            "first", "redux.sync.min.u32", cursor.value("rank", "selp.u32", self._place, -1, is_stuck), -1
        )
        cursor.do("setp.eq.or.u32", ready, self._place, first, ready)
        cursor.jump(chosen)
        cursor.block = chosen
