"""Fixed patterns of lanes as the cheapest cross-lane instruction that has them."""

from __future__ import annotations

from ptxlate.lower.builder import FALSE, TRUE, Value, i32, undefined
from ptxlate.lower.op import Op

# Controls of DPP, which moves data within rows of 16 lanes as part of the instruction that uses it.
ROW_SHL, ROW_SHR, _ROW_ROR, _ROW_SHARE, _ROW_XMASK = 0x100, 0x110, 0x120, 0x150, 0x160
_SWIZZLE_ROTATE, _SWIZZLE_BACKWARDS = 0xC000, 0x400
_LANES = range(32)


def _dpp_control(op: Op, sources: tuple[int, ...]) -> tuple[int, bool] | None:
    """The control, and whether some lanes have no source and keep their own value."""
    first = sources[0]
    if all(sources[lane] == lane & ~3 | sources[lane & 3] for lane in _LANES) and max(sources[:4]) < 4:
        return sum(source << 2 * i for i, source in enumerate(sources[:4])), False
    if first < 16 and all(sources[lane] == lane ^ first for lane in _LANES):
        if op.has_feature("dpp_xor"):
            return _ROW_XMASK + first, False
        if first == 8:
            return _ROW_ROR + 8, False
    if (
        first < 16
        and op.has_feature("dpp_xor")
        and all(sources[lane] == lane & 16 | first for lane in _LANES)
    ):
        return _ROW_SHARE + first, False
    for control, step in ((ROW_SHL, first), (ROW_SHR, sources[15] - 15)):
        if step and all(
            sources[lane] == (lane + step if 0 <= lane % 16 + step < 16 else lane) for lane in _LANES
        ):
            return control + abs(step), True
    return None


def _swizzle_pattern(sources: tuple[int, ...]) -> int | None:
    """ds_swizzle's pattern, if each bit of the source lane is that bit of the lane, its inverse, or fixed."""
    flip = sources[0]
    keep = sum(bit for bit in (1, 2, 4, 8, 16) if sources[bit] != flip)
    return keep | flip << 10 if all(sources[lane] == lane & keep ^ flip for lane in _LANES) else None


def _swizzle(op: Op, value: Value, pattern: int) -> Value:
    return op.function.warp.by_words(value, lambda w: op.b.intrinsic("amdgcn.ds.swizzle", "i32", w, pattern))


def rotate(op: Op, value: Value, step: int) -> Value:
    """`value` from lane `lane + step`, where the warp has one. Unlike a shuffle, it needs no address."""
    return _swizzle(op, value, _SWIZZLE_ROTATE | _SWIZZLE_BACKWARDS * (step < 0) | abs(step) << 5)


def exchange(op: Op, value: Value, sources: tuple[int, ...]) -> Value | None:
    """`value` from lane `sources[lane]` of the warp, or None if only a general shuffle can do that."""
    b, warp = op.b, op.function.warp
    if sources == tuple(_LANES):
        return value
    if len(set(sources)) == 1 and warp.layout.name != "packed":
        return warp.shuffle(value, i32(sources[0]))
    if dpp := _dpp_control(op, sources):
        control, keeps = dpp

        def move(word: Value) -> Value:
            old = word if keeps else undefined("i32")
            return b.intrinsic(
                "amdgcn.update.dpp", "i32", old, word, control, 15, 15, FALSE if keeps else TRUE
            )

        return warp.by_words(value, move)
    if op.has_feature("dpp_xor") and sources == tuple(lane ^ 16 for lane in _LANES):
        lanes = i32(0x76543210), i32(0xFEDCBA98)
        return warp.by_words(
            value,
            lambda w: b.intrinsic("amdgcn.permlanex16", "i32", undefined("i32"), w, *lanes, FALSE, TRUE),
        )
    if (pattern := _swizzle_pattern(sources)) is not None:
        return _swizzle(op, value, pattern)
    return None
