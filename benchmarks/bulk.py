"""Counts what bulk copies and clusters cost beside the ordinary way, in instructions on the emulator."""

import numpy as np

import ptxlate

GPUS = "gfx1100", "gfx1201", "gfx942"
THREADS, TILE_BYTES = 128, 16384
KERNEL = """.version 8.7
.target sm_90
.address_size 64
.visible .entry k(.param .align 64 .b8 map[128], .param .u64 data, .param .u32 rounds)
{{
.reg .pred %p, %first; .reg .b32 %t, %tile, %own, %round, %rounds, %parity, %r<4>; .reg .b64 %map, %data, %at;
.shared .align 1024 .b8 tile[16384];
.shared .u64 full;
mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0; cvta.param.u64 %map, map; ld.param.u64 %data, [data];
mov.u32 %tile, tile; mad.lo.u32 %own, %t, 16, %tile; mad.wide.u32 %at, %t, 16, %data;
@%first mbarrier.init.shared.b64 [full], 1;
ld.param.u32 %rounds, [rounds]; mov.u32 %round, 0;
again:
{body}
add.u32 %round, %round, 1; setp.lt.u32 %p, %round, %rounds; @%p bra again;
}}
"""
_COUNTED = "shared::cluster.global.mbarrier::complete_tx::bytes"
_WAIT = """@%first mbarrier.arrive.expect_tx.shared.b64 _, [full], 16384;
bar.sync 0; and.b32 %parity, %round, 1;
wait: mbarrier.try_wait.parity.shared.b64 %p, [full], %parity; @!%p bra wait;
bar.sync 0;"""
_STEPS = range(0, TILE_BYTES, 16 * THREADS)
_WORDS = "{%r0, %r1, %r2, %r3}"
_BY_THREADS = "".join(f"cp.async.cg.shared.global [%own+{at}], [%at+{at}], 16;" for at in _STEPS)
_STORES = "".join(f"ld.shared.v4.b32 {_WORDS}, [%own+{at}]; st.v4.b32 [%at+{at}], {_WORDS};" for at in _STEPS)

# Each with the blocks in its cluster.
ROWS = {
    "16 KiB in, by `cp.async`": (f"{_BY_THREADS} bar.sync 0;", 1),
    "By `cp.async.bulk`": (f"@%first cp.async.bulk.{_COUNTED} [tile], [%data], 16384, [full]; {_WAIT}", 1),
    "As a swizzled tile": (
        f"@%first cp.async.bulk.tensor.2d.{_COUNTED} [tile], [%map, {{0, 0}}], [full]; {_WAIT}",
        1,
    ),
    "16 KiB out, by `st`": (f"{_STORES} bar.sync 0;", 1),
    "By `cp.async.bulk` ": (
        "@%first cp.async.bulk.global.shared::cta.bulk_group [%data], [tile], 16384; bar.sync 0;",
        1,
    ),
    "As a swizzled tile ": (
        "@%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 0}], [tile]; bar.sync 0;",
        1,
    ),
    "`bar.sync`": ("bar.sync 0;", 1),
    "In a cluster of two": ("bar.sync 0;", 2),
    "`barrier.cluster`": ("barrier.cluster.arrive; barrier.cluster.wait;", 2),
    "With `bar.sync` before its wait": ("barrier.cluster.arrive; bar.sync 0; barrier.cluster.wait;", 2),
}


def cost(device, body, blocks):
    """For a block and a round: the difference between five rounds and one."""
    kernel, data = device.load(KERNEL.format(body=body))["k"], device.zeros((128, 64), np.uint16)
    arguments = device.tensor_map(data, data.shape, swizzle=128), data
    one, five = (
        kernel.launch(blocks, THREADS, *arguments, rounds, cluster=blocks).by_mnemonic.total()
        for rounds in (1, 5)
    )
    return round((five - one) / 4 / blocks)


def main():
    devices = [ptxlate.open_device(f"emu:{gpu}") for gpu in GPUS]
    print(f"| For a block of {THREADS} threads | {' | '.join(GPUS)} |\n|---|{'---:|' * len(GPUS)}")
    for name, row in ROWS.items():
        print(f"| {name.strip()} | {' | '.join(f'{cost(device, *row):,}' for device in devices)} |")


if __name__ == "__main__":
    main()
