"""Bad PTX gives the file, line and column, the line, a caret and the cause."""

import pytest

import ptxlate
from tests.lower.kernels import lowered, module

# The caret belongs where the `§` is.
FAULTS = [
    ("§frobnicate.u32 %r1, %r2;", "unknown instruction 'frobnicate'"),
    ("§subb.u32 %r1, %r2, %r3;", "did you mean 'sub'"),
    ("add§.banana.u32 %r1, %r2, %r3;", "unknown or unsupported modifier .banana"),
    ("add.u32§.u32 %r1, %r2, %r3;", "does not go with"),
    ("§mul.u32 %r1, %r2, %r3;", "needs one of .hi, .lo, .wide"),
    ("§add.u32 %r1, %r2;", "takes 3 operands, not 2"),
    ("add.u32 %r1, §%f1, %r3;", "wrong type: %f1 is .f32"),
    ("add.u32 §%d1, %r1, %r3;", "wrong type: %d1 is .b64"),
    ("add.u32 %r1, %r2, §1.5;", "floating-point constant cannot be a .u32"),
    ("mov.f32 %f1, §1;", "integer constant cannot be a .f32"),
    ("add.u32 §5, %r1, %r2;", "needs a register to write"),
    ("add.u32 %r1, §%r20, 1;", "%r20 is not declared"),
    ("add.u32 %r1, §%r01, 1;", "%r01 is not declared"),
    ("ld.global.v2.u32 {%r1, §%q}, [%at];", "%q is not declared"),
    ("{ .reg .b32 inner; } mov.u32 §inner, 1;", "inner is not declared"),
    ("bra §NOWHERE;", "NOWHERE is not declared"),
    ("bra §%r1;", "needs a label"),
    ("A: ret; §A: ret;", "A is already declared"),
    (".reg .b32 x; .reg .b32 §x;", "x is already declared"),
    ("@§%r1 ret;", "is not a predicate"),
    ("add.u32 %r1, %r2, %r3 §mov.u32 %r1, 0;", "syntax error"),
    ("add.u32 %r1,§ , %r3;", "expected an operand"),
    ("ld.global.u32 %r1, §[%at;", "is not closed"),
    ("ld.global.u32 %r1, §%at;", "needs an address in brackets"),
    ("ld.global.v4.u32 §{%r1, %r2}, [%at];", "needs a vector of 4"),
    ("ld.global.u32 %r1, §[%r1];", "a global address has 64 bits"),
    ("§ld.relaxed.global.u32 %r1, [%at];", "each of those needs one"),
    (".shared .b32 s; ld.global.u32 %r1, §[s];", "s is in .shared, not in .global"),
    ("st.param.u32 §[n], 1;", "cannot be written"),
    ("mov.u32 %r1, 1 §/ 0;", "division by zero"),
    ("mov.u32 %r1, §089;", "not an octal number"),
    ("mov.u64 %d1, §0x10000000000000000;", "does not fit"),
    (".reg §.u33 x;", "unexpected .u33"),
    (".reg .b32 §%big<2000000000>;", "at most 16,777,216"),
    (".shared .b8 §s[240000]; st.shared.u8 [s], 0;", "too much shared memory"),
    (".local .b8 §l[1000000]; st.local.u8 [l], 0;", "too much local memory"),
    (".shared .b8 §s[4000000000000];", "the limit is"),
    ("bar.sync §16;", "numbered from 0 to 15"),
    ("bar.sync 1, §33;", "multiple of 32"),
    ("lop3.b32 %r1, %r2, %r3, %r4, §%t;", "must be a constant"),
    ("mov.u32 %r1, §%envreg3;", "%envreg3 is not supported"),
    ("§tex.2dms.v4.f32.s32 {%f1, %f2, %f3, %f4}, [%d1, {%r1, %r2, %r3, %r4}];", "tex.2dms is not supported"),
    ("tex.2d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [%d1, {%f5, %f6}], §%f7;", "depth comparison is not supported"),
    ("tex.2d.v4.f32.f32 {%f1, %f2, %f3, %f4}, §[%d1, %d2, {%f5, %f6}];", "separate sampler is not supported"),
    ("suld.b.2d.b32.trap %r1, §[%d1, %r2];", "needs a vector of 2 here, not 1"),
    ("§txq.filter_mode.b32 %r1, [%d1];", "answer only .width, .height and .depth"),
    ("§tcgen05.wait::ld.sync.aligned;", "tcgen05 is not supported: AMD GPUs have nothing like"),
    ("§multimem.st.relaxed.gpu.b32 [%d1], %r1;", "multimem is not supported: addresses that span"),
    ("§wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%r0, %r1}, %d1, %d1, 1;", "takes 4 registers for D"),
    (
        "§wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r0, %r1}, %d1, %d1, 1;",
        "takes 8 operands, not 4",
    ),
    ("§cp.async.bulk.prefetch.tensor.3d.L2.global.im2col [%data, {0, 0, 0}], {0};", "only tiled tensor maps"),
    ("§call missing;", "no module that was given defines it"),
    ("§call twice, (%r1, %r2);", "takes 1 arguments"),
]
DECLARATIONS = ".extern .func missing(); .func twice(.reg .b32 x) { ret; }"


@pytest.mark.parametrize(("line", "cause"), FAULTS)
def test_the_error_points_at_the_fault(line, cause):
    column, line = line.index("§"), line.replace("§", "")
    with pytest.raises(ptxlate.PtxlateError) as caught:
        lowered(line, DECLARATIONS)
    head, shown, caret = str(caught.value).splitlines()
    number = module(line, DECLARATIONS).splitlines().index(line) + 1
    assert cause in head
    assert f":{number}:{column + 1}: " in head
    assert (shown, caret) == (line, " " * column + "^")


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        (".global .u32 v[2] = {1, 2, 3};", "3 initialisers for a dimension of 2"),
        (".global .u32 v = {1};", "do not match the shape"),
        (".global .f32 v = 1;", "wrong type"),
        (".global .u32 w; .global .u32 v = w;", "fills a 64-bit element"),
        (".global .u32 w; .global .u8 v[1] = {0xFF(w)};", "all eight bytes"),
        (".global .u32 v[];", "needs a size"),
        (".global .align 3 .u32 v;", "power of two"),
        (".extern .global .u32 v;", "no module that was given defines it"),
        (".global .texref v;", "textures are not supported"),
    ],
)
def test_bad_module_variables(declaration, cause):
    with pytest.raises(ptxlate.PtxlateError, match=cause):
        lowered("mov.u64 %d1, v;", declaration)


def test_a_cluster_that_fits_no_work_group_is_refused():
    with pytest.raises(ptxlate.PtxlateError, match="4 blocks of 288 threads is too large"):
        lowered("", settings=".reqntid 257 .reqnctapercluster 2, 2")


def test_deep_nesting_is_refused():
    with pytest.raises(ptxlate.PtxlateError, match="nest"):
        lowered("{" * 500 + "}" * 500)


def test_an_endless_kernel_is_refused():
    with pytest.raises(ptxlate.PtxlateError, match="at most 500,000 statements"):
        lowered("ret;" * 500_001)
