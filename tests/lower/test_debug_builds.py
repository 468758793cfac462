"""Shapes of code that nvcc writes, most of them with -G."""

import pytest

from tests.lower.kernels import GPUS, run


def test_an_unreachable_label_falls_into_a_small_branch():
    body = """setp.eq.u32 %p1, %t, 0; @%p1 bra ZERO; mov.u32 %r1, 5; bra END;
        MARK: ZERO: mov.u32 %r1, 7; END: st.u32 [%at], %r1;"""
    assert run(body, [0, 0]).tolist() == [7, 5]


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("offset", [0, 4, 16, 20])
def test_a_constant_generic_address_of_shared_memory_as_a_number(offset, arch):
    before = """.shared .align 4 .b8 tile[32];
        .func put(.reg .b64 at) { st.u32 [at], 9; ret; }"""
    body = f"""cvta.shared.u64 %d1, tile; add.u64 %d1, %d1, {offset}; call put, (%d1);
        ld.shared.u32 %r1, [tile+{offset}]; st.u32 [%data], %r1;
        st.volatile.u64 [%data+8], %d1; ld.volatile.u64 %d2, [%data+8]; st.u64 [%data+8], 0;
        ld.u32 %r2, [%d2]; st.u32 [%data+4], %r2;"""
    assert run(body, [0] * 4, before, arch, block=1).tolist() == [9, 9, 0, 0]


@pytest.mark.parametrize("arch", GPUS)
def test_a_pointer_counts_down_past_the_first_shared_array(arch):
    body = """mov.u32 %r1, tile; add.u32 %r2, %r1, 28; mov.u32 %r3, 0;
        TOP: st.shared.u32 [%r2], %r3; add.u32 %r3, %r3, 1; sub.u32 %r2, %r2, 12;
        setp.ge.u32 %p1, %r2, %r1; @%p1 bra TOP; st.u32 [%at], %r3;"""
    assert run(body, [0], ".shared .align 4 .b8 tile[32];", arch).tolist() == [3]
