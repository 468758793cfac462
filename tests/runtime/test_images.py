"""Images, textures and surfaces as Python sees them. tests/textures has the instructions' results."""

import gc

import numpy as np
import pytest

from ptxlate import PtxlateError
from tests.lower.kernels import module

# Each thread has an object of its own in data[2 * t], and puts its result there.
_WITH_OBJECT = (
    "mad.wide.u32 %at, %t, 8, %data; ld.u64 %d1, [%at]; {}; cvt.u64.u32 %d1, %r1; st.u64 [%at], %d1;"
)


def run(device, instruction, objects, n=0):
    data = device.to_device(np.array([one.handle for one in objects], np.uint64))
    device.load(module(_WITH_OBJECT.format(instruction)))["k"].launch(1, len(objects), data, n)
    return data.to_numpy().astype(np.uint32)


def image_of(device, array, **kind):
    image = device.image(array.shape, array.dtype, **kind)
    image.copy_from(array)
    return image


def test_copies(device):
    array, stream = np.arange(3 * 5 * 7 * 2, dtype=np.int16).reshape(3, 5, 7, 2), device.stream()
    image, copy = device.image(array.shape, array.dtype, channels=2, layered=True), device.zeros(array.nbytes)
    image.copy_from(device.to_device(array), stream)
    image.copy_to(copy, stream)
    assert copy.to_numpy().tobytes() == image.to_numpy().tobytes() == array.tobytes()


def test_lanes_may_have_textures_of_different_formats_and_filters(device):
    row = np.array([[0, 51, 102, 255]])
    textures = [
        device.texture(image_of(device, row.astype(np.float32)), filter_mode="linear"),
        device.texture(image_of(device, row.astype(np.uint8)), normalized_read=True),
        device.texture(image_of(device, row.astype(np.float16)), normalized_coords=True, address_mode="wrap"),
        device.texture(
            image_of(device, row[:, :2].astype(np.float32)), address_mode="border", border=[9] * 4
        ),
    ]
    gc.collect()  # the objects keep their images
    sampled = run(device, "tex.2d.v4.f32.f32 {%r1, %r2, %r3, %r4}, [%d1, {2.25, 0.5}]", textures * 16)
    np.testing.assert_array_equal(sampled.view(np.float32), np.float32([89.25, 0.4, 51, 9] * 16))


def test_an_object_is_an_argument(device):
    image = image_of(device, np.zeros(40, np.uint32))
    body = (
        "shl.b32 %r1, %t, 2; sust.b.1d.b32.trap [%data, %r1], %t; sured.b.add.1d.u32.trap [%data, {156}], %n;"
    )
    device.load(module(body))["k"].launch(1, 39, device.surface(image), 2)
    assert image.to_numpy().tolist() == [*range(39), 78]


@pytest.mark.parametrize("offset", [-4, 2, 32])
def test_a_surface_traps_outside_and_off_its_alignment(emulator, offset):
    surface = emulator.surface(image_of(emulator, np.arange(8, dtype=np.uint32)))
    assert run(emulator, "suld.b.1d.b32.trap %r1, [%d1, {%n}]", [surface], 28).tolist() == [7]
    with pytest.raises(PtxlateError, match="trap"):
        run(emulator, "suld.b.1d.b32.trap %r1, [%d1, {%n}]", [surface], offset)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda d: d.image((4, 4), np.float64), "float16 or float32, not float64"),
        (lambda d: d.image((4, 3), np.uint8, channels=3), "1, 2 or 4 channels"),
        (lambda d: d.image((4, 3), np.uint8, channels=4), "last axis"),
        (lambda d: d.image((2, 2, 2, 2), np.uint8), "1 to 3 axes"),
        (lambda d: d.image(4, np.uint8, layered=True), "2 or 3 axes"),
        (lambda d: d.image((6, 4, 5), np.uint8, cube=True), r"shape \(6, n, n\)"),
        (lambda d: d.image((0, 4), np.uint8), "height must be from 1"),
        (lambda d: d.image(4, np.uint8).copy_from(bytes(5)), "has 4 bytes, not 5"),
        (lambda d: d.texture(d.image(4, np.uint8), filter_mode="linear"), "linear filtering needs floats"),
        (lambda d: d.texture(d.image(4, np.int32), normalized_read=True), "8 or 16 bits"),
        (lambda d: d.texture(d.image(4, np.int32), address_mode="repeat"), "one of wrap, clamp"),
        (lambda d: d.texture(d.image(4, np.int32), address_mode=1), "one of wrap, clamp"),
        (lambda d: d.texture(d.image(4, np.int32), border=1), "four numbers"),
        (lambda d: d.texture(d.empty((4, 5), np.float32)), "copy it to an image"),
        (lambda d: d.texture(np.zeros(4, np.float32)), "an image or a buffer, not ndarray"),
        (lambda d: d.surface(d.empty(4)), "needs an image, not Buffer"),
    ],
)
def test_refusals(emulator, make, cause):
    with pytest.raises(PtxlateError, match=cause):
        make(emulator)
