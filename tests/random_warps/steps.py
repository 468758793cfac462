"""PTX for the steps that have no others inside them.

Each changes %x, the thread's value. It has %t, the thread's number, and %out, where the results go: a word
for each thread, then the locks and what they guard. `mask` names the lanes that take the step.
"""

THREAD_WORDS = 128
_LOCKS, _SUMS, _UPDATED = (4 * (THREAD_WORDS + start) for start in (0, 4, 8))
RESULT_WORDS = THREAD_WORDS + 9
SHARED = """.shared .align 4 .b32 slots[128], flags[128], letters[128], locks[4];
.shared .align 8 .b64 arrivals[4];"""
REGISTERS = ".reg .b32 %a, %b, %c, %d; .reg .b64 %at, %u, %v; .reg .pred %p, %q;"
_MIX = "mad.lo.u32 %x, %x, 0x01000193, %a; shf.l.wrap.b32 %x, %x, %x, 11;"


def _slot(array, index, result="%b"):
    return f"mov.u32 %d, {array}; mad.lo.u32 {result}, {index}, 4, %d;"


def _if_member(lane, mask):
    """Clears %a unless the lane takes part: a mask may name lanes that have exited or never were."""
    return f"""vote.sync.ballot.b32 %c, %true, {mask}; shr.u32 %c, %c, {lane}; and.b32 %c, %c, 1;
        mul.lo.u32 %a, %a, %c;"""


def private(random):
    return f"mov.b32 %a, {random.getrandbits(16)}; {_MIX}"


def collective(random, opcode, mask, is_complete):
    if opcode.startswith("shfl"):
        step = random.choice([str(random.randint(1, 20)), "%b"])
        shuffle = (
            f"bfe.u32 %b, %x, 7, 4; {opcode} %a{{}}, %x, {step}, {0 if '.up' in opcode else 31}, {mask};"
        )
        if is_complete:
            return shuffle.format("") + _MIX
        source = {"up": "sub.u32", "down": "add.u32", "bfly": "xor.b32"}.get(opcode.split(".")[2])
        lane = f"{source} %b, %lane, {step};" if source else f"mov.b32 %b, {step};"
        return f"{shuffle.format('|%p')} {lane} selp.b32 %b, %b, %lane, %p; {_if_member('%b', mask)} {_MIX}"
    test = f"and.b32 %b, %x, {random.choice([1, 0x1F0])}; setp.ne.u32 %p, %b, 0;"
    predicate = random.choice(["%p", "!%p"])
    if opcode.endswith("pred"):
        return f"{test} {opcode} %q, {predicate}, {mask}; selp.b32 %a, 5, 9, %q; {_MIX}"
    source = predicate if opcode.startswith("vote") else "%b" if opcode.startswith("match") else "%x"
    return f"{test} {opcode} %a, {source}, {mask}; {_MIX}"


def exchange(random, way, mask, threads, is_aligned, label):
    """Through shared memory, between two meetings."""

    def meet():
        if way == "warp":
            return f"bar.warp.sync {mask};"
        if way == "mbarrier":
            wait = label()
            return f"""shr.u32 %c, %t, 5; mov.u32 %d, arrivals; mad.lo.u32 %c, %c, 8, %d;
                mbarrier.arrive.shared.b64 %u, [%c];
                {wait}: mbarrier.test_wait.shared.b64 %p, [%c], %u; @!%p bra {wait};"""
        opcode = "bar.sync" if is_aligned and random.random() < 0.7 else "barrier.sync"
        if way == "block":
            return f"{opcode} 0;"
        return f"shr.u32 %c, %t, {6 if threads % 64 == 0 else 5}; add.u32 %c, %c, 1; " + (
            f"barrier.sync %c, {64 if threads % 64 == 0 else 32};"
        )

    if way == "block":
        peer = f"add.u32 %a, %t, {random.randrange(threads)}; rem.u32 %a, %a, {threads};"
    else:
        peer = f"xor.b32 %a, %t, {random.randint(1, 63 if way == 'named' and threads % 64 == 0 else 31)};"
    read = f"{peer} {_slot('slots', '%a')} ld.shared.u32 %a, [%b];"
    if way == "warp":  # the slot of a lane that is no member may be changing
        read = f"""{peer} vote.sync.ballot.b32 %c, %true, {mask}; and.b32 %b, %a, 31; shr.u32 %c, %c, %b;
            and.b32 %c, %c, 1; setp.ne.u32 %p, %c, 0; {_slot("slots", "%a")} @%p ld.shared.u32 %a, [%b];"""
    return f"{_slot('slots', '%t')} st.shared.u32 [%b], %x; {meet()} {read} {meet()} {_MIX}"


def count(random, operation):
    test = f"and.b32 %b, %x, {random.choice([1, 0x7F])}; setp.{random.choice(['eq', 'ne'])}.u32 %p, %b, 0;"
    if operation == "popc":
        return f"{test} barrier.red.popc.u32 %a, 0, %p; {_MIX}"
    return f"{test} barrier.red.{operation}.pred %q, 0, %p; selp.b32 %a, 5, 9, %q; {_MIX}"


def finish():
    return "mad.wide.u32 %at, %t, 4, %out; st.u32 [%at], %x;"


def leave(test, label):
    """Some threads leave a note, which others may read after a barrier, and exit."""
    stay = label()
    note = f"{_slot('slots', '%t')} st.shared.u32 [%b], %x; membar.cta;"
    return f"{test} @!%p bra {stay}; {note} {finish()} exit; {stay}:"


def lock(random, kind, label):
    """A sum, which does not depend on the order, under one of two locks. Only a few threads compete."""
    top, held, end = label(), label(), label()
    where = (
        "cvta.shared.u64 %at, locks;"
        if kind == "ticket" or random.random() < 0.5
        else f"add.u64 %at, %out, {_LOCKS};"
    )
    # Each way of locking has its own words, so it guards its own sums.
    is_shared = "shared" in where
    pause = random.choice(["", "nanosleep.u32 20;", _timed(label())])
    if kind == "ticket":
        take = f"""atom.add.u32 %a, [%at+8], 1;
            {top}: ld.volatile.u32 %b, [%at+12]; setp.eq.u32 %p, %a, %b; @%p bra {held}; """
        take += f"{pause} bra {top}; {held}:"
        give = "add.u32 %a, %a, 1; st.volatile.u32 [%at+12], %a;"
        return f"{_few(random, end)} {where} {take} {_guarded_sum(3)} {give} {end}:"
    which = f"bfe.u32 %d, %x, 9, {int(is_shared)}; mad.wide.u32 %at, %d, 4, %at;"
    work = _guarded_sum("%d" if is_shared else 2)
    attempt = {"exch": "atom.exch.b32 %a, [%at], 1;", "or": "atom.or.b32 %a, [%at], 1;"}
    attempt = attempt.get(kind, "atom.cas.b32 %a, [%at], 0, 1;") + " setp.eq.u32 %p, %a, 0;"
    release = random.choice(
        ["atom.exch.b32 %a, [%at], 0;", "red.and.b32 [%at], 0;", "st.volatile.u32 [%at], 0;"]
    )
    if kind == "flag":
        loop = f"{top}: {attempt} @!%p bra {held}; {work} {release} {held}: @!%p bra {top};"
    else:
        loop = f"{top}: {attempt} @%p bra {held}; {pause} bra {top}; {held}: {work} {release}"
    return f"{_few(random, end)} {where} {which} {loop} {end}:"


def _few(random, end):
    return f"bfe.u32 %a, %x, {random.randint(12, 24)}, 3; setp.ne.u32 %p, %a, 0; @%p bra {end};"


def _timed(top):
    return f"""mov.u64 %u, %clock64; {top}: mov.u64 %v, %clock64; sub.u64 %v, %v, %u;
        setp.lt.u64 %q, %v, 40; @%q bra {top};"""


def _guarded_sum(index):
    return f"""membar.gl; mad.wide.u32 %u, {index}, 4, %out; ld.u32 %b, [%u+{_SUMS}]; add.u32 %b, %b, %x;
        st.u32 [%u+{_SUMS}], %b; membar.gl;"""


def update(label):
    top = label()
    return f"""ld.volatile.u32 %a, [%out+{_UPDATED}]; {top}: mov.b32 %b, %a; add.u32 %c, %b, %x;
        atom.cas.b32 %a, [%out+{_UPDATED}], %b, %c; setp.ne.u32 %p, %a, %b; @%p bra {top};"""


def relay(mask, label):
    """From the highest lane down, each waits for a letter, changes it, and sends it on."""
    wait, send, end = label(), label(), label()
    return f"""vote.sync.ballot.b32 %c, %true, {mask}; mov.u32 %a, %lanemask_gt; and.b32 %a, %a, %c;
        setp.eq.u32 %p, %a, 0; @%p bra {send}; {_slot("flags", "%t")}
        {wait}: ld.volatile.shared.u32 %a, [%b]; setp.eq.u32 %p, %a, 0; @%p bra {wait};
        st.volatile.shared.u32 [%b], 0; membar.cta; {_slot("letters", "%t")} ld.shared.u32 %a, [%b]; {_MIX}
        {send}: mov.u32 %a, %lanemask_lt; and.b32 %a, %a, %c; setp.eq.u32 %p, %a, 0; @%p bra {end};
        bfind.u32 %a, %a; sub.u32 %a, %a, %lane; add.u32 %a, %a, %t;
        {_slot("letters", "%a")} st.shared.u32 [%b], %x; membar.cta;
        {_slot("flags", "%a")} st.volatile.shared.u32 [%b], 1; {end}:"""
