"""Other people's GPU arrays. The emulator takes none, so pytest runs this file only when it is named."""

import numpy as np
import pytest

from ptxlate.runtime.foreign import _capsule_pointer, _Tensor
from tests.runtime.test_device import RAMP, refused


class InterfaceArray:
    """As CuPy's: it names the stream that its owner works on."""

    def __init__(self, buffer, stream):
        self.__cuda_array_interface__ = buffer.__cuda_array_interface__ | {
            "version": 3,
            "stream": stream.handle,
        }


class DLPackArray:
    """A capsule of NumPy's, pointed at device memory."""

    def __init__(self, device, buffer, index=0):
        self.buffer, self.streams = buffer, []
        self.__dlpack_device__ = lambda: (2 if device.name.startswith("cuda") else 10, index)

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        capsule = np.empty(self.buffer.shape, self.buffer.dtype).__dlpack__()
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        tensor.data, tensor.byte_offset = self.buffer.address - 256, 256
        return capsule


@pytest.fixture
def pending(device):
    """A stream with an upload still queued on it, and the buffer that it will fill."""
    stream, source = device.stream(), device.pinned(64, np.float32)
    source[:] = RAMP
    yield stream, device.to_device(source, stream)


def test_work_goes_on_the_owners_stream(module, pending):
    stream, buffer = pending
    module["scale"].launch(1, 64, InterfaceArray(buffer, stream), 2)
    assert np.array_equal(buffer.to_numpy(stream), 2 * RAMP)


def test_another_stream_waits_for_the_owners(device, module, pending):
    (theirs, buffer), ours = pending, device.stream()
    module["scale"].launch(1, 64, InterfaceArray(buffer, theirs), 2, stream=ours.handle)
    assert np.array_equal(buffer.to_numpy(ours), 2 * RAMP)


def test_dlpack(device, module):
    buffer, stream = device.to_device(RAMP), device.stream()
    array = DLPackArray(device, buffer)
    module["scale"].launch(1, 64, array, 2)
    module["scale"].launch(1, 64, array, 3, stream=stream)
    assert array.streams == [1 if device.name.startswith("cuda") else 0, stream.handle]
    assert np.array_equal(buffer.to_numpy(), 6 * RAMP)
    with refused("the array is on another device"):
        module["scale"].launch(1, 64, DLPackArray(device, buffer, index=7), 2)


def test_host_arrays_are_refused(module):
    with refused("the array is in host memory; copy it to"):
        module["scale"].launch(1, 64, RAMP.copy(), 2)
