from pathlib import Path

import pytest

from ptxlate import PtxlateError, SourceError
from ptxlate.compiler import open_program
from ptxlate.ptx import names
from tests.toolchain.samples import kernel, library, module

READ = "ld.global.u32 %r0, [x];"
TEMPLATES = ["_ZN2ns5scaleIfLi2EEEvPT_i", "_ZN2ns5scaleIiLi4EEEvPT_i", "_Z4copyPfi", "plain"]


def test_a_unit_holds_what_the_kernel_reaches_and_no_more():
    program = open_program(
        module(
            ".global .u32 x; .global .u32 unused; .global .u64 p = generic(x);",
            ".func f { .reg .b64 a; mov.u64 a, p; } .func g { call f; }",
            kernel("add"),
            kernel("k", body="add.u32 %r0, %r0, 1; call g; // unused"),
        )
    )
    assert set(program.unit("k").declarations) == {"k", "g", "f", "p", "x"}
    assert program.unit("k").address_taken == ()


def test_an_indirect_call_reaches_every_function_whose_address_is_taken():
    program = open_program(
        module(
            ".func a {} .func b {} .func direct {} .global .u64 table[1] = {a};",
            kernel("stores", body="mov.u64 %rd1, b; call.uni direct;"),
            kernel("k", body="p: .callprototype _ (); call %rd1, p;"),
        )
    )
    unit = program.unit("k")
    assert set(unit.address_taken) == {"a", "b"}
    assert set(unit.declarations) == {"k", "a", "b"}


def test_a_test_for_constant_memory_reaches_every_constant():
    program = open_program(
        module(".const .u32 c; .global .u32 g;", kernel("k", body="isspacep.const p, %rd0;"))
    )
    assert set(program.unit("k").declarations) == {"k", "c"}


def test_separately_compiled_modules_link_and_whole_programs_do_not():
    modules = (
        module(".extern .global .u32 x;", kernel("k", body=READ)),
        module(".visible .global .u32 x = 5;"),
    )
    linked = open_program(library(*modules, section="__nv_relfatbin")).unit("k")
    assert linked.declarations["x.2"].text == ".visible .global .u32 x = 5;"
    assert open_program(modules[::-1]).modules_of("k")[0].origin == "<source 2>"
    assert linked.declarations["k"].links["x"] == "x.2"
    assert open_program(library(*modules)).unit("k").declarations["x.1"].text.startswith(".extern")


def test_a_strong_definition_wins_and_a_private_one_stays_private():
    linkages = {"a": ".weak", "b": ".visible", "c": ""}
    program = open_program(
        [module(f"{how} .global .u32 x;", kernel(k, body=READ)) for k, how in linkages.items()]
    )
    assert [program.unit(k).declarations[k].links["x"] for k in linkages] == ["x.2", "x.2", "x.3"]
    assert program.variable_unit("x.3").declarations["x.3"].origin == "<source 3>"
    with pytest.raises(PtxlateError, match=r"(?s)matches 2 variables.*x\.2.*x\.3"):
        program.variable_unit("x")


def test_the_driver_s_functions_fill_in_for_undefined_ones():
    program = open_program(
        module(".extern .func vprintf(); .extern .func f();", kernel("k", body="call vprintf; call f;"))
    )
    declarations = program.unit("k").declarations
    assert (declarations["vprintf"].origin, declarations["f"].origin) == ("builtins.ptx", "<source>")


def test_repeated_kernels_merge_only_if_they_are_the_same():
    same = [module(kernel("k", body=f"$L__BB{number}_1:")) for number in (0, 7)]
    stateful = [module(".global .u32 x;", kernel("s", body=READ))] * 2
    program = open_program([*same, module(kernel("k", 2)), *stateful])
    assert program.kernel_names == ("k", "k.3", "s", "s.5")
    assert program.select(["k"]) == ["k", "k.3"]
    assert (program.find_kernel("k"), program.find_kernel("k.3")) == ("k", "k.3")
    assert program.unit("k.3").declarations["k.3"].name == "k"


def test_a_damaged_module_fails_its_own_kernels_alone():
    program = open_program(library(module(kernel("bad"), "}"), module(kernel("good"), "// .entry ghost")))
    assert program.kernel_names == ("bad", "good")
    assert program.unit("good").kernel == "good"
    with pytest.raises(SourceError, match=r"\.1\.sm_80\.ptx:\d+:1: syntax error"):
        program.unit("bad")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("_ZN2ns*", [0, 1]),
        ("scale", [0, 1]),
        ("ns::scale<float,2>", [0]),
        ("*<int, *", [1]),
        ("copy(float*, int)", [2]),
        ("void ns::scale<int, 4>(int*, int)", [1]),
        ("p?ain", [3]),
    ],
)
def test_kernels_match_in_any_spelling(pattern, expected):
    program = open_program(module(*map(kernel, TEMPLATES)))
    assert program.select([pattern]) == [TEMPLATES[index] for index in expected]


def test_a_name_that_doubles_at_every_step_is_not_spelled_out():
    steps = "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert names.demangle(f"_Z1f1AIiiE{steps}") == "f"


def test_names_match_without_a_cxx_runtime(monkeypatch):
    monkeypatch.setattr(names, "_runtime_demangler", lambda: None)
    assert names.matching(TEMPLATES, "ns::scale") == TEMPLATES[:2]


@pytest.mark.parametrize(
    ("name", "message"), [("plane", r"no kernel 'plane' .*:\n  plain\n"), ("scale", "matches 2 kernels")]
)
def test_a_wrong_name_gets_the_candidates(name, message):
    with pytest.raises(PtxlateError, match=message):
        open_program(module(*map(kernel, TEMPLATES))).find_kernel(name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("k.ptx", "pathlib.Path"),
        (Path("absent.ptx"), "cannot read"),
        (Path(), "cannot read"),
        ([], "no source"),
        (3, "not int"),
        (".version 8.0".encode("utf-16"), "UTF-16"),
        ("#include <cuda.h>\n__global__ void f() {}", "nvcc -ptx"),
    ],
)
def test_wrong_sources(source, message):
    with pytest.raises(PtxlateError, match=message):
        open_program(source)
