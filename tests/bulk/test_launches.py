"""What launches with clusters and tensor maps refuse, and what their copies cost."""

import numpy as np
import pytest

import ptxlate
from ptxlate.errors import KernelFault
from tests.bulk.programs import HERE, tile_copy, triton_matmul, words
from tests.lower.kernels import GPUS, lowered, module

_SWAP = """
.shared .u32 fixed[2];
mov.u32 %r0, %tid.y; mov.u32 %r1, %ntid.x; mad.lo.u32 %t, %r0, %r1, %t;
mov.u32 %r0, %ntid.y; mul.lo.u32 %r1, %r1, %r0; mov.u32 %r0, %ctaid.x; mad.lo.u32 %r2, %r0, %r1, %t;
mad.wide.u32 %at, %r2, 4, %data; ld.global.u32 %r3, [%at];
st.shared.u32 dynamic[%t], %r3; st.u32 [fixed+4], %r0;
barrier.cluster.arrive; barrier.cluster.wait;
mov.u16 %h0, %cluster_ctaid.x; cvt.u32.u16 %r4, %h0; xor.b32 %r4, %r4, 1;
mov.u64 %d0, dynamic[%t]; mapa.shared::cluster.u64 %d0, %d0, %r4; ld.shared::cluster.u32 %r5, [%d0];
mapa.shared::cluster.u32 %r6, fixed+4, %r4; ld.shared::cluster.u32 %r6, [%r6];
cvta.shared.u64 %d1, %d0; isspacep.shared %p0, %d1; isspacep.shared::cluster %p1, %d1;
cvta.shared.u64 %d2, fixed; isspacep.shared::cta %p2, %d2; @%p0 trap; @!%p1 trap; @!%p2 trap;
add.u32 %r5, %r5, %r6; st.global.u32 [%at], %r5;
barrier.cluster.arrive; barrier.cluster.wait;
"""
_PAIRS = module(_SWAP, ".extern .shared .align 16 .u32 dynamic[];", ".reqnctapercluster 2")


@pytest.fixture
def device():
    with ptxlate.open_device("emu:gfx1100") as device:
        yield device


@pytest.mark.parametrize("arch", GPUS)
def test_a_ready_made_cluster_takes_any_block(arch):
    with ptxlate.open_device(f"emu:{arch}") as device:
        kernel = device.load(ptxlate.compile(_PAIRS, arch).data)["k"]
        for x, y in (64, 1), (5, 7):
            data = words(4 * x * y).reshape(4, -1)
            buffer, partners = device.to_device(data), np.array([1, 0, 3, 2], np.uint32)
            kernel.launch(4, (x, y), buffer, 0, shared=4 * x * y)
            np.testing.assert_array_equal(buffer.to_numpy(), data[partners] + partners[:, None])


@pytest.mark.parametrize(
    ("ready_made", "grid", "block", "options", "cause"),
    [
        (False, 3, 32, {}, r"must be whole clusters of \(2, 1, 1\)"),
        (False, 4, 32, {"cluster": 4}, r"requires the cluster \(2, 1, 1\), not \(4, 1, 1\)"),
        (False, 2, 544, {}, "a cluster of 2 blocks of 544 threads is too large"),
        (False, 2, 32, {"shared": 240_000}, "needs 240008 bytes of shared memory; a block has 232448"),
        (True, 2, 32, {"shared": 40_000}, "for its cluster, which can have 65536. Load its PTX"),
        (False, 2, 32, {"cluster": 0}, "the cluster must be from"),
        (True, 2, 544, {}, "at most 512 threads in a block, not 544, with its cluster of 2"),
        (True, 4, 32, {"cluster": 4}, "was compiled for the cluster"),
    ],
)
def test_a_cluster_launch_is_checked(device, ready_made, grid, block, options, cause):
    kernel = device.load(ptxlate.compile(_PAIRS, "gfx1100") if ready_made else _PAIRS)["k"]
    with pytest.raises(ptxlate.PtxlateError, match=cause):
        kernel.launch(grid, block, None, 0, **options)


@pytest.mark.parametrize(
    ("box", "options", "cause"),
    [
        ((8,), {}, "box must be a tuple of 2"),
        ((8, 257), {}, "box"),
        ((8, 4), {}, "multiples of 16 bytes"),
        ((8, 8), {"strides": (72,)}, "multiples of 16 bytes"),
        ((8, 8), {"shape": (17, 32)}, "spans 1088 bytes, but its buffer has 1024"),
        ((8, 8), {"steps": (9,)}, "steps"),
        ((8, 32), {"swizzle": 32}, "no less than a box's row"),
        ((8, 8), {"fill_nan": True}, "u16 cannot be filled with NaN"),
        ((8, 8), {"type": "e4m3"}, "type is one of"),
    ],
)
def test_a_tensor_map_is_checked(device, box, options, cause):
    with pytest.raises(ptxlate.PtxlateError, match=cause):
        device.tensor_map(device.zeros((16, 32), np.int16), box, **options)


@pytest.mark.parametrize(("action", "type", "corner"), [("load", "u16", (0, 3)), ("min", "f32", (0, 0))])
def test_a_copy_that_is_illegal_on_an_h200_traps(device, action, type, corner):
    with pytest.raises(KernelFault, match="trap"):
        tile_copy(device, action, type, (4, 16), (2, 8), corner)


def test_a_copy_without_a_map_traps(device):
    kernel = device.load(HERE / "tensors.ptx")["load2"]
    with pytest.raises(KernelFault, match="trap"):
        kernel.launch(1, 64, bytes(128), device.zeros(4096), bytes(20), 0, 16, shared=8192)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%data], [%r0];", r"needs \[map, \{coord"),
        ("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%data, {%n}], [%r0];", "a vector of 2"),
        ("cp.async.bulk.global.shared::cta.bulk_group [%data], [%r0], 16, %d0;", "takes 3 operands, not 4"),
        ("cp.async.bulk.global.shared::cta.bulk_group [%data], %r0, 16;", "address in brackets"),
        ("tensormap.replace.tile.interleave_layout.b1024.b32 [%data], 1;", "interleave_layout 1 is not"),
    ],
)
def test_a_bad_copy_is_an_error_with_its_line(statement, cause):
    with pytest.raises(ptxlate.SourceError, match=cause) as error:
        lowered(statement)
    assert statement in str(error.value)


@pytest.mark.parametrize("arch", GPUS)
def test_idle_lanes_help_the_thread_that_copies(arch):
    """Alone, it would execute a load and a store for each 16 bytes."""
    with ptxlate.open_device(f"emu:{arch}") as device:
        kernel, buffers = device.load(HERE / "copies.ptx")["through"], [device.zeros(1 << 15) for _ in "oi"]
        counts = kernel.launch(1, 64, *buffers, 1 << 13, shared=1 << 15)
        assert counts.by_mnemonic.total() < (1 << 15) // 16


_ROTATE = """
.shared .u32 ring[256];
mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 %r2, %r0, %r1, %t; mad.wide.u32 %at, %r2, 4, %data;
ld.global.u32 %r3, [%at]; sub.u32 %r1, %r1, 32; setp.ge.u32 %p0, %t, %r1; @%p0 ret;
add.u32 %r4, %t, 33; rem.u32 %r4, %r4, %r1;
again:
st.shared.u32 ring[%t], %r3; bar.sync 0; ld.shared.u32 %r3, ring[%r4]; bar.sync 1;
setp.ne.u32 %p1, %r0, 0; sub.u32 %r0, %r0, 1; @%p1 bra again;
st.global.u32 [%at], %r3;
"""


@pytest.mark.parametrize(("arch", "threads"), [("gfx1201", 96), ("gfx942", 128), ("gfx942", 224)])
def test_each_block_of_a_cluster_passes_its_own_barriers(arch, threads):
    """Block n turns its words n + 1 times, after its last warp has left."""
    expected = words(4 * threads).reshape(4, threads)
    with ptxlate.open_device(f"emu:{arch}:strict") as device:
        buffer = device.to_device(expected)
        device.load(module(_ROTATE))["k"].launch(4, threads, buffer, 0, cluster=4)
        for block, row in enumerate(expected):
            row[:-32] = np.roll(row[:-32], -33 * (block + 1))
        np.testing.assert_array_equal(buffer.to_numpy(), expected)


def test_a_cluster_takes_as_many_slots_of_the_pool_as_it_needs():
    """Each word must come back from the far end of a block's 200 KiB, with more clusters than slots."""
    body = _SWAP.replace("st.shared.u32 dynamic[%t]", "add.u32 %t, %t, 51000; st.shared.u32 dynamic[%t]")
    text = module(body, ".extern .shared .align 16 .u32 dynamic[];")
    with ptxlate.open_device("emu:gfx1201") as device:
        data, partners = words(176 * 2).reshape(176, 2), np.arange(176, dtype=np.uint32) ^ 1
        buffer, kernel = device.to_device(data), device.load(text)["k"]
        kernel.launch(176, 2, buffer, 0, shared=200 << 10, cluster=4)
        np.testing.assert_array_equal(buffer.to_numpy(), data[partners] + partners[:, None])
        with pytest.raises(ptxlate.PtxlateError, match="for its cluster, which can have 950272"):
            kernel.launch(8, 2, buffer, 0, shared=200 << 10, cluster=8)


def test_descriptors_reach_a_block_past_256_kib():
    """The third block's tiles lie past the 18 bits of a descriptor, and its rows are the matrix's last."""
    with ptxlate.open_device("emu:gfx1201") as device:
        a, b, product = triton_matmul("matmul", device, rows=150, cluster=3, shared=140 << 10)
        np.testing.assert_array_equal(product, a @ b)
