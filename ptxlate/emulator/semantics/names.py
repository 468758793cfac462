"""One name for each operation. AMD has renamed many from family to family; RDNA3's names are used here."""

from __future__ import annotations

import re
from functools import cache

_SAME = {
    "s_add_co_u32": "s_add_u32",
    "s_sub_co_u32": "s_sub_u32",
    "s_add_co_i32": "s_add_i32",
    "s_sub_co_i32": "s_sub_i32",
    "s_add_co_ci_u32": "s_addc_u32",
    "s_sub_co_ci_u32": "s_subb_u32",
    "s_addk_co_i32": "s_addk_i32",
    "s_ff1_i32_b32": "s_ctz_i32_b32",
    "s_ff1_i32_b64": "s_ctz_i32_b64",
    "s_flbit_i32_b32": "s_clz_i32_u32",
    "s_flbit_i32_b64": "s_clz_i32_u64",
    "s_flbit_i32": "s_cls_i32",
    "s_flbit_i32_i64": "s_cls_i32_i64",
    "v_addc_co_u32": "v_add_co_ci_u32",
    "v_subb_co_u32": "v_sub_co_ci_u32",
    "v_subbrev_co_u32": "v_subrev_co_ci_u32",
    "v_mad_co_u64_u32": "v_mad_u64_u32",
    "v_mad_co_i64_i32": "v_mad_i64_i32",
    "v_ffbh_u32": "v_clz_i32_u32",
    "v_ffbl_b32": "v_ctz_i32_b32",
    "v_ffbh_i32": "v_cls_i32",
    "v_cvt_rpi_i32_f32": "v_cvt_nearest_i32_f32",
    "v_cvt_flr_i32_f32": "v_cvt_floor_i32_f32",
    "v_mul_legacy_f32": "v_mul_dx9_zero_f32",
    "v_fma_legacy_f32": "v_fma_dx9_zero_f32",
    "v_fmac_legacy_f32": "v_fma_dx9_zero_f32",
    "s_inst_prefetch": "s_set_inst_prefetch_distance",
    "v_rcp_iflag_f32": "v_rcp_f32",
}
_SIZES = {"dword": "b32", "dwordx2": "b64", "dwordx3": "b96", "dwordx4": "b128", "dwordx8": "b256"}
_SIZES |= {"dwordx16": "b512", "ubyte": "u8", "sbyte": "i8", "ushort": "u16", "sshort": "i16"}
_SIZES |= {"byte": "b8", "short": "b16"}

# Applied in order, each to the outcome of the last.
_PATTERNS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^v_dual_", "v_"),
        (r"_(and|or)n2_", r"_\1_not1_"),
        (r"_(and|or)n1_", r"_\1_not0_"),
        (r"^v_(add|sub|subrev)_([iu]\d\d)$", r"v_\1_nc_\2"),
        (r"_fma(c|ak|mk)_", "_fma_"),
        (r"_(mac|madak|madmk)_", "_mad_"),
        (r"_(dot\d)(c|acc)_", r"_\1_"),
        (r"^v_accvgpr_[a-z]+_", "v_mov_"),
        (r"_pk(norm|rtz)_", r"_pk_\1_"),
        (r"_tru_", "_t_"),
        (r"^ds_read", "ds_load"),
        (r"^ds_write", "ds_store"),
        (r"^ds_wrxchg", "ds_storexchg"),
        (r"^(ds_[a-z]+)2st64_", r"\1_2addr_stride64_"),
        (r"^(ds_[a-z]+)2_", r"\1_2addr_"),
        (r"_d16(_hi)?_([a-z]\d+)$", r"_\2_d16\1"),
        (r"_atomic_s(min|max)$", r"_atomic_\1_i32"),
        (r"_atomic_s(min|max)_x2$", r"_atomic_\1_i64"),
        (r"_atomic_f(min|max|cmpswap)$", r"_atomic_\1_f32"),
        (r"_atomic_f(min|max|cmpswap)_x2$", r"_atomic_\1_f64"),
        (r"_atomic_u(min|max)", r"_atomic_\1"),
        (r"(_atomic_[a-z]+)$", r"\1_u32"),
        (r"(_atomic_[a-z]+)_x2$", r"\1_u64"),
    )
]


@cache
def canonical(mnemonic: str) -> str:
    name = "_".join(_SIZES.get(word, word) for word in _SAME.get(mnemonic, mnemonic).split("_"))
    for pattern, replacement in _PATTERNS:
        name = pattern.sub(replacement, name)
    return name
