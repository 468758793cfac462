"""The instruction forms that random programs are made of: only those whose results PTX defines.

In a form, `(a|b)` is a choice, T and U are types chosen from the lists beside it, and FTZ and RND follow
the program's style. An operand is a type, the first being the destination, and may end in

    &N  at most N, a mask      /  neither 0 nor -1      !  a NaN is made canonical first
    =   a register             ~  may be negated        .x a video selector

`#N` is a constant of at most N.
"""

INTEGERS = "u16 u32 u64 s16 s32 s64"
ALL_INTEGERS = f"u8 s8 {INTEGERS}"
BITS = "b16 b32 b64"
WORDS = "u32 s32"
LONG = "u32 s32 u64 s64"
F16 = "f16 f16x2"
BF16 = "bf16 bf16x2"

_ORDER = "(eq|ne|lt|le|gt|ge)"
_FLOAT_ORDER = "(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan)"
_BOOL = "(and|or|xor)"
_WHOLE = "(rni|rzi|rmi|rpi)"
_SIGN = "(u32|s32)"
_PART = "(||.b0|.b1|.b2|.b3|.h0|.h1)"
_HALVES = "(||.h10|.h01|.h32|.h03|.h22|.h31)"
_BYTES = "(||.b3210|.b7654|.b0123|.b5140|.b7777|.b6420)"
_SIMD = "(vadd|vsub|vavrg|vabsdiff|vmin|vmax)"
_PAIRS = f"b32(||.h0|.h1|.h10), b32={_HALVES}, b32={_HALVES}, b32="
_QUADS = f"b32(||.b0|.b31|.b210|.b3210), b32={_BYTES}, b32={_BYTES}, b32="

FAMILIES = {
    "integer": [
        ("(add|sub|min|max|mul.lo|mul.hi).T T, T, T", INTEGERS),
        ("(mad.lo|mad.hi|sad).T T, T, T, T", INTEGERS),
        ("(div|rem).T T, T, T/", INTEGERS),
        ("(abs|neg).T T, T", "s16 s32 s64"),
        ("(add.sat|sub.sat|min.relu|max.relu).s32 s32, s32, s32",),
        ("(mad.hi.sat|mad24.hi.sat).s32 s32, s32, s32, s32",),
        ("mul.wide.T b32, T, T", "u16 s16"),
        ("mul.wide.T b64, T, T", WORDS),
        ("mad.wide.T b32, T, T, b32", "u16 s16"),
        ("mad.wide.T b64, T, T, b64", WORDS),
        ("mul24.(lo|hi).T T, T, T", WORDS),
        ("mad24.(lo|hi).T T, T, T, T", WORDS),
        ("(add|min|max).(u16x2|s16x2) b32, b32=, b32=",),
        (f"(dp4a|dp2a.lo|dp2a.hi).{_SIGN}.{_SIGN} b32, b32, b32, b32",),
    ],
    "bits": [
        ("(and|or|xor).T T, T, T", BITS),
        ("(not|cnot).T T, T", BITS),
        ("shl.T T, T, u32(|&63)", BITS),
        ("shr.T T, T, u32(|&63)", INTEGERS),
        ("shf.(l|r).(clamp|wrap).b32 b32, b32, b32, u32(|&63)",),
        ("lop3.b32 b32, b32, b32, b32, #255",),
        ("(popc|clz).T u32, T", "b32 b64"),
        ("brev.T T, T", "b32 b64"),
        ("bfind(|.shiftamt).T u32, T", LONG),
        ("bfe.T T, T, u32&(31|63|255), u32&(31|63|255)", LONG),
        ("bfi.T T, T, T, u32&(31|63|255), u32&(31|63|255)", "b32 b64"),
        ("szext.(clamp|wrap).T T, T, u32&63", WORDS),
        ("bmsk.(clamp|wrap).b32 b32, u32&63, u32&63",),
        ("fns.b32 b32, b32, u32&31, s32&15",),
        ("prmt.b32 b32, b32, b32, (b32|#65535)",),
        ("prmt.b32.(f4e|b4e|rc8|ecl|ecr|rc16) b32, b32, b32, b32",),
    ],
    "move": [
        ("mov.T T, T", f"{BITS} f32 f64"),
        ("mov.b32 b32, {b16=, b16=}",),
        ("mov.b64 b64, {b32=, b32=}",),
        ("mov.b32 f16x2, {f16=, f16=}",),
        ("mov.b32 bf16x2, {bf16=, bf16=}",),
        ("mov.b32 {f16, _}, f16x2=",),
        ("mov.b32 {_, bf16}, bf16x2=",),
        ("mov.b64 {_, b32}, b64=",),
        ("mov.b16 (f16|bf16), b16",),
        ("mov.b32 (f32|f16x2|bf16x2), b32",),
        ("mov.b64 f64, b64",),
        ("mov.b32 b32, f32!",),
        ("mov.b64 b64, f64!",),
    ],
    "compare": [
        (f"setp.{_ORDER}.T pred, T, T", INTEGERS),
        (f"setp.{_ORDER}.{_BOOL}.T pred, T, T, pred~", INTEGERS),
        (f"setp.{_FLOAT_ORDER}FTZ.T pred, T, T", "f32 f32 f16"),
        (f"setp.{_FLOAT_ORDER}.{_BOOL}FTZ.f32 %test|pred, f32, f32, pred~",),
        (f"setp.{_FLOAT_ORDER}.f64 pred, f64, f64",),
        (f"set.{_ORDER}.U.T U, T, T", INTEGERS, "u32 s32 f32 f16 bf16"),
        (f"set.{_FLOAT_ORDER}FTZ.U.f32 U, f32, f32", "", "u32 f32"),
        (f"set.{_FLOAT_ORDER}FTZ.U.f16x2 U, f16x2, f16x2", "", "u32 f16x2"),
        ("testp.(finite|infinite|number|notanumber|normal|subnormal).T pred, T", "f32 f64"),
        (f"{_BOOL}.pred pred, pred, pred",),
        ("selp.T T, T, T, pred", f"{BITS} f32 f32 f64"),
        ("slct.T.s32 T, T, T, s32", f"{BITS} f32"),
        ("slctFTZ.T.f32 T, T, T, f32", "b32 f32 f64"),
    ],
    "float": [
        ("(add|sub|mul)RNDFTZ(|||.sat).f32 f32, f32, f32",),
        ("(add|sub|mul)RNDFTZ.f32 f32, f32, f32",),
        ("(fma|mad)RNDFTZ(|||.sat).f32 f32, f32, f32, f32",),
        ("divRNDFTZ.f32 f32, f32, f32",),
        ("(rcp|sqrt)RNDFTZ.f32 f32, f32",),
        ("(abs|neg)FTZ.f32 f32, f32",),
        ("(min|max)FTZ(||.NaN).f32 f32, f32, f32",),
        ("(min|max)FTZ(|.NaN).xorsign.abs.f32 f32, f32!, f32!",),
        ("copysign.f32 f32, f32!, f32",),
        ("cvtRNDFTZ.f32.T f32, T", INTEGERS),
        (f"cvt.{_WHOLE}FTZ.T.f32 T, f32", INTEGERS),
        ("cvt(|.rni|.rzi|.rmi|.rpi)FTZ(|.sat).f32.f32 f32, f32",),
        ("cvt.rn.f16.f32 f16, f32",),
        ("cvt.f32.f16 f32, f16",),
    ],
    "double": [
        ("(add|sub|mul|div)RND.f64 f64, f64, f64",),
        ("fmaRND.f64 f64, f64, f64, f64",),
        ("(rcp|sqrt)RND.f64 f64, f64",),
        ("(abs|neg).f64 f64, f64",),
        ("(min|max).f64 f64, f64, f64",),
        ("copysign.f64 f64, f64!, f64",),
        ("cvtRND(||.sat).f64.T f64, T", INTEGERS),
        (f"cvt.{_WHOLE}.T.f64 T, f64", f"f64 {ALL_INTEGERS}"),
        ("cvtRNDFTZ(||.sat).f32.f64 f32, f64",),
        ("cvtFTZ(||.sat).f64.f32 f64, f32",),
    ],
    "half": [
        ("(add|sub|mul).rnFTZ(||.sat).T T, T, T", F16),
        ("fma.rnFTZ(||.sat|.relu).T T, T, T, T", F16),
        ("(abs|neg)FTZ.T T, T", F16),
        ("(min|max)FTZ(||.NaN).T T, T, T", F16),
        ("(min|max)FTZ.xorsign.abs.f16 f16, f16!, f16!",),
        ("cvtRND(||.sat).f16.T f16, T", f"f32 f32 f64 {ALL_INTEGERS}"),
        ("cvt.(rn|rz)(|.relu)(|.satfinite).f16x2.f32 f16x2, f32, f32",),
        ("cvt(||.sat).T.f16 T, f16", "f32 f64"),
        (f"cvt.{_WHOLE}.T.f16 T, f16", f"f16 {ALL_INTEGERS}"),
    ],
    "bfloat": [
        ("(add|sub|mul).rn.T T, T, T", BF16),
        ("fma.rn(||.relu).T T, T, T, T", BF16),
        ("(abs|neg).T T, T", BF16),
        ("(min|max)(|.NaN).T T, T, T", BF16),
        (f"setp.{_FLOAT_ORDER}.bf16 pred, bf16, bf16",),
        (f"set.{_FLOAT_ORDER}.bf16x2.bf16x2 bf16x2, bf16x2, bf16x2",),
        ("cvtRND.bf16.T bf16, T", f"f32 f32 f16 f64 {INTEGERS}"),
        ("cvt.(rn|rz)(|.relu)(|.satfinite).bf16x2.f32 bf16x2, f32, f32",),
        ("cvt.T.bf16 T, bf16", "f32 f64"),
        (f"cvt.{_WHOLE}.T.bf16 T, bf16", f"bf16 {INTEGERS}"),
    ],
    "convert": [
        ("cvt.T.U T, U", ALL_INTEGERS, ALL_INTEGERS),
        ("cvt.sat.T.U T, U", "u8 s8 u16 s16", LONG),
        ("cvt.sat.T.U T, U", WORDS, "u64 s64"),
        ("cvt.pack.sat.(u16|s16).s32 b32, s32, s32",),
        ("cvt.pack.sat.(u8|s8|u4|s4|u2|s2).s32.b32 b32, s32, s32, b32",),
        ("cvt.rn.satfinite(|.relu).(e4m3x2|e5m2x2).f32 b16, f32, f32",),
        ("cvt.rn.satfinite(|.relu).(e4m3x2|e5m2x2).f16x2 b16, f16x2",),
        ("cvt.rn(|.relu).f16x2.(e4m3x2|e5m2x2) f16x2, b16=",),
        ("cvt.(rna|rna.satfinite|rn|rz|rn.relu).tf32.f32 f32, f32!",),
    ],
    # NVIDIA departs from its manual in scalar forms with .sat, a merge or a signed vset.min or .max.
    "video": [
        (f"(vadd|vsub|vabsdiff|vmin|vmax).{_SIGN}.{_SIGN}.{_SIGN} b32, b32={_PART}, b32={_PART}",),
        (f"(vadd|vsub|vabsdiff|vmin|vmax).{_SIGN}.{_SIGN}.{_SIGN}.add b32, b32={_PART}, b32={_PART}, b32=",),
        (f"(vshl|vshr).{_SIGN}.{_SIGN}.u32.(clamp|wrap) b32, b32={_PART}, b32={_PART}",),
        (f"vset.u32.u32.{_ORDER}.(min|max) b32, b32={_PART}, b32={_PART}, b32=",),
        (f"vset.{_SIGN}.{_SIGN}.{_ORDER}.add b32, b32={_PART}, b32={_PART}, b32=",),
        (f"vmad.{_SIGN}.{_SIGN}.{_SIGN}(|.po) b32, b32={_PART}, b32={_PART}, b32=",),
        (f"{_SIMD}2.{_SIGN}.{_SIGN}.{_SIGN}(|.sat|.add) {_PAIRS}",),
        (f"{_SIMD}4.{_SIGN}.{_SIGN}.{_SIGN}(|.sat|.add) {_QUADS}",),
        (f"{_SIMD}2.T.T.T(|.sat|.add) {_PAIRS}", WORDS),
        (f"{_SIMD}4.T.T.T(|.sat|.add) {_QUADS}", WORDS),
        (f"vset2.{_SIGN}.{_SIGN}.{_ORDER}(|.add) {_PAIRS}",),
        (f"vset4.{_SIGN}.{_SIGN}.{_ORDER}(|.add) {_QUADS}",),
    ],
}

CARRY_STARTS = ["(add|sub).cc.T T, T, T", "mad.(lo|hi).cc.T T, T, T, T"]
CARRY_STEPS = ["addc(|.cc).T T, T, T", "subc(|.cc).T T, T, T", "madc.(lo|hi)(|.cc).T T, T, T, T"]
