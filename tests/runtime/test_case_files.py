"""Arguments and cases as people type and save them; variables and structs in them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.runtime.test_commands import CASE, SCALE, command, in_an_empty_folder, write_case  # noqa: F401
from tests.toolchain.samples import module

# out[0] = gain * table[1] * *source + a.scale * *a.data + **b; then table[0] = out[0].
STRUCTS = module("""
.const .f32 gain;
.global .f32 table[4];
.global .u64 source;
.entry k(.param .u64 out, .param .align 8 .b8 a[24], .param .u64 b) {
    .reg .b64 %rd; .reg .f32 %f<3>; .reg .b32 %r;
    ld.const.f32 %f0, [gain]; ld.global.f32 %f1, [table+4]; mul.f32 %f0, %f0, %f1;
    ld.global.u64 %rd, [source]; ld.f32 %f1, [%rd]; mul.f32 %f0, %f0, %f1;
    ld.param.u8 %r, [a]; cvt.rn.f32.u32 %f2, %r; ld.param.u64 %rd, [a+8]; ld.f32 %f1, [%rd];
    fma.rn.f32 %f0, %f1, %f2, %f0; ld.param.f32 %f1, [a+16]; st.f32 [%rd], %f1;
    ld.param.u64 %rd, [b]; ld.u64 %rd, [%rd]; ld.f32 %f1, [%rd]; add.f32 %f0, %f0, %f1;
    ld.param.u64 %rd, [out]; st.f32 [%rd], %f0; st.global.f32 [table], %f0;
}""")
SETTINGS = "--set", "gain=f32:2", "--set", "table=f32[]:0,3", "--set", "source={f32[]:5}"
LAUNCH = "s.ptx", "--block", 1, "-a", "f32[1]", "-a", "{u8:7; {f32[]:100; f32:9};}", "-a", "&{f32[]:1000}"


@pytest.mark.parametrize(
    ("values", "factor"),
    [("X.NPY", "2.5f"), ("f32:X.NPY", "2.5F"), ("f32[]:2,4,", "f32:2.5f"), ("f32[2]: 2.f, 4u ,", "25e-1f")],
)
def test_arguments_as_people_type_them(values, factor):
    with open("X.NPY", "wb") as file:
        np.save(file, np.float32([2, 4]))
    assert (
        command("run", SCALE, "--block", "2,", "-a", values, "-a", factor).stdout == "arg0 f32[2]: 5.0 10.0\n"
    )


@pytest.mark.parametrize(
    ("text", "shown"), [("s32[]:0x1f,7u,-2L,0xFFul", "31 7 -2 255"), ("f32[]:inf,-0", "inf -0.0")]
)
def test_a_suffix_is_not_taken_from_a_number_s_own_letters(text, shown):
    command("run", SCALE, "--block", 1, "-a", text.replace(":", ":0,"), "-a", "0", "--save", "out")
    assert " ".join(map(str, np.load("out/arg0.npy")[1:])) == shown


@pytest.mark.parametrize(
    "text", ["f32[]:1,,2", "f32[]:,", "s32:2.5f", "2.5ff", "{f32:1", "{;}", "{" * 99 + "}" * 99]
)
def test_doubtful_arguments_are_refused(text):
    assert "Invalid value" in command("run", SCALE, "--block", 1, "-a", text, status=2).stderr


@pytest.mark.parametrize("path", [".", "SCALE.TOML", "SCALE.PTX", "SCALE"])
def test_a_case_in_capitals_among_other_toml_files(path):
    shutil.copy(SCALE, "SCALE.PTX")
    Path("SCALE.TOML").write_text(CASE)
    Path("pyproject.toml").write_text('[project]\nname = "x"\n[tool.x]\nargs = []')
    Path("rustfmt.toml").write_text('version = "Two"')
    Path(".venv").mkdir()
    Path(".venv/broken.toml").write_text("[")
    assert "1 of 1 cases pass" in command("test", path).stdout


def test_a_case_that_is_not_utf_8():
    write_case()
    Path("tests/ptx/k.toml").write_bytes(CASE.replace("block", "# größe\nblock").encode("latin-1"))
    assert "k.toml:2: this is not UTF-8" in command("test", status=1).stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            CASE.replace("= 2", "=\xa02"),
            r"this is not TOML: Invalid value (at line 2, column 8): 'block =\xa02'",
        ),
        (CASE.replace("value = 3", ""), "argument 1: it needs a `value`"),
        ("", "and this is empty"),
    ],
    ids=["space", "key", "empty"],
)
def test_a_broken_case_names_the_cause(text, cause):
    write_case(text)
    assert cause in command("test", status=1).stdout


def test_variables_and_structs_run_record_and_replay():
    Path("s.ptx").write_text(STRUCTS)
    assert command("run", *LAUNCH, *SETTINGS).stdout.splitlines() == [
        "arg0 f32[1]: 1730.0",
        "arg1.1.0 f32[1]: 9.0",
        "arg2.0 f32[1]: unchanged",
        "table f32[2]: 1730.0 3.0",
        "source.0 f32[1]: unchanged",
    ]
    command("record", *LAUNCH, *SETTINGS, "-o", "s.toml")
    command("test", "s.toml")
    Path("s.toml").write_text(
        Path("s.toml").read_text().replace("[1730.0, 3.0]", "[1.0, 3.0]").replace("[9.0]", "[8.0]")
    )
    report = command("test", "s.toml", status=1).stdout
    assert "argument 1.1.0: 1 of 1 f32" in report
    assert "variable table: 1 of 2 f32" in report


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("gain=2", "variable gain: PTX does not say what type 2 should have"),
        ("gain=u8:1", "gain has 4 bytes, not 1"),
        ("table=f32[5]", "table has 16 bytes, not 20"),
        ("gian=f32:1", "no variable 'gian'"),
    ],
)
def test_a_wrong_variable(setting, cause):
    Path("s.ptx").write_text(STRUCTS)
    assert cause in command("run", *LAUNCH, "--set", setting, status=1).stderr
