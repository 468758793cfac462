"""Wrong kernels, as a user meets them: through a device, with no tool but pip's."""

import threading

import numpy as np
import pytest

import ptxlate
from ptxlate.errors import KernelFault
from tests.emulator.support import FAMILIES

KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry wrong(.param .u64 buffer) {{
    .reg .b32 %thread, %block, %value;
    .reg .b64 %address, %offset;
    .reg .pred %p;
    .shared .align 4 .b8 tile[256];
    ld.param.u64 %address, [buffer];
    mov.u32 %thread, %tid.x;
    mov.u32 %block, %ctaid.x;
    mad.lo.u32 %thread, %block, 64, %thread;
    setp.lt.u32 %p, %thread, 100;
    @%p ret;
    {body}
}}
"""
FAULTS = {
    "mad.wide.u32 %address, %thread, 4, %address; st.global.u32 [%address], 1;": "outside every allocation",
    "mov.u32 %value, tile; add.u32 %value, %value, 256; st.volatile.shared.u32 [%value], 1;": "shared",
    "trap;": "trap",
    "again: ld.volatile.global.u32 %value, [%address]; setp.eq.u32 %p, %value, 0; @%p bra again;": "deadlock",
    "again: red.global.add.u32 [%address], 1; bra again;": "runaway loop",
    "red.global.add.u32 [%address+2], 1;": "not aligned",
}
KINDS = {
    "outside every allocation": "address",
    "shared": "address",
    "trap": "trap",
    "not aligned": "alignment",
}


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize(("body", "cause"), FAULTS.items(), ids=FAULTS.values())
def test_a_fault_names_kernel_block_thread_and_instruction(arch, body, cause, monkeypatch):
    monkeypatch.setenv("PTXLATE_EMULATOR_TIME_LIMIT", "0.1")
    message = rf"(?s)'wrong'.*{cause}.*block \(1, 0, 0\), thread \(\d+, 0, 0\)\n  at 0x\w+: \w+"
    with ptxlate.open_device(f"emu:{arch}") as device, pytest.raises(KernelFault, match=message) as caught:
        kernel = device.load(KERNEL.format(body=body))["wrong"]
        kernel.launch(2, 64, device.to_device(np.zeros(100, np.uint32)))
        device.synchronize()
    assert caught.value.kind == KINDS.get(cause, "other")


@pytest.mark.parametrize("mode", ["", ":strict"])
def test_a_kernel_may_wait_for_the_host(mode):
    (spin,) = (body for body, cause in FAULTS.items() if cause == "deadlock")
    with ptxlate.open_device(f"emu:gfx1100{mode}") as device:
        kernel, flag = device.load(KERNEL.format(body=spin))["wrong"], device.pinned(1, np.uint32)
        flag[0] = 1
        kernel.launch(2, 64, flag)
        machine, flag[0] = device._driver._machine, 0
        machine.outside_writers = True
        threading.Timer(0.1, flag.fill, [7]).start()
        kernel.launch(2, 64, flag)
        assert flag[0] == 7
        machine.time_limit, flag[0] = 0.05, 0
        with pytest.raises(KernelFault, match="runaway loop"):
            kernel.launch(2, 64, flag)
