import random
import re

import pytest

from ptxlate import SourceError
from ptxlate.compiler import open_program
from ptxlate.ptx.index import glance_at_kernels, index_module
from tests.toolchain.samples import HEADER, kernel, module

EVERYTHING = """\
.version 8.4 .target sm_90a , debug .address_size 64
.file 1 "a {; // .entry no.cu" , 17 , 2
.pragma "nounroll" ;
.extern .shared .align 16 .b8 dynamic [ ] ;
.global .attribute ( .managed ) .u32 a = 1 , b [ 2 ] = { 1 , ( 2 ) } , $c ;
.weak .const .v2 .f32 pairs [ 1 ] = { { 1.5 , 0f3F800000 } } ;
.func ( .param .b32 r ) f ( .param .b32 x ) ;
.visible .func g ( ) .noreturn ;
.visible .entry k ( .param .u64 .ptr .global p ) .maxntid 8 , 8 .pragma "x" ; { { { } } .pragma "}" ; }
.func ( .param .b32 r ) f ( .param .b32 x ) { ret ; }
.alias g , f ;
.section .debug_str { .b8 1 , 2 }
.entry bare { }
"""
DECLARED = {
    **dict.fromkeys(["a", "b", "$c", "pairs"], ("variable", True)),
    **dict.fromkeys(["k", "bare"], ("entry", True)),
    "dynamic": ("variable", False),
    "f": ("func", True),
    "g": ("func", False),
}


@pytest.mark.parametrize("seed", range(30))
def test_layout_and_comments_change_nothing(seed):
    generator = random.Random(seed)
    gaps = (" ", "\t", "\r\n", "\n\n", ' // } " .entry x {\n', " /* { ; // * \n */ ", "/**/")
    text = "".join(
        token + generator.choice(gaps) for token in re.findall(r'"[^"]*"|\S+', EVERYTHING)
    ).encode()
    index = index_module(text, "m.ptx")
    assert {name: (s.kind, s.defined) for name, s in index.statements.items()} == DECLARED
    assert index.aliases == {"g": "f"}
    for statement in index.statements.values():
        assert statement.line == text.count(b"\n", 0, statement.start) + 1
        assert text[statement.end - 1] in b";}"
    glance = glance_at_kernels(text)
    assert glance is None or {"k", "bare"} <= set(glance)


def test_bom_nul_and_latin_1_are_ordinary():
    text = b"\xef\xbb\xbf" + module("/* \xe9 */ " + kernel("k")).encode("latin-1") + b"\0\0"
    declaration = open_program(text).unit("k").declarations["k"]
    assert declaration.text[declaration.start :] == kernel("k").rstrip()
    assert (declaration.line, declaration.start) == (4, 8)


@pytest.mark.parametrize(
    ("text", "line", "column", "cause"),
    [
        ("", 1, 1, "expected '.version'"),
        ("// hi\n.target sm_80\n", 2, 1, "expected '.version'"),
        (".version 10.0\n.target sm_80\n", 1, 10, "too new"),
        (".version 1.4\n.target sm_10, map_f64_to_f32\n", 1, 10, "1.4 is not supported: before 2.0"),
        (".version 2.3\n.target sm_10, map_f64_to_f32\n", 2, 16, "map_f64_to_f32 is not supported"),
        (".version 8.0\n.entry k {}", 2, 1, "expected '.target'"),
        (".version 8.0\n.target gfx1100", 2, 9, "such as sm_80"),
        (".version 8.0\n.target sm_80\n.address_size 32", 3, 15, "32-bit"),
        (HEADER + "  ret;", 4, 3, "found 'ret'"),
        (HEADER + ".entry k {}}", 4, 12, "found '}'"),
        (HEADER + ".entry k {\n{ ret; }", 4, 10, "never closed"),
        (HEADER + ".entry k { /* }", 4, 12, "comment is never closed"),
        (HEADER + "/* é */ /* x", 4, 9, "comment is never closed"),
        (HEADER + ".entry k(.param .u32 a {}", 4, 24, "expected '\\)'"),
        (HEADER + ".entry 5k() {}", 4, 8, "name of the kernel"),
        (HEADER + ".global .u32 a\n.entry k {}", 5, 1, "expected ';'"),
        (HEADER + ".entry k {}\n.entry k {}", 5, 8, "already defined on line 4"),
        (HEADER + ".global .u32 a, a;", 4, 17, "already defined"),
        (HEADER + ".func a;\n.global .u32 a;", 5, 14, "already declared"),
        (HEADER + ".func a;\n.alias a, b;", 5, 11, "not a declared function"),
        pytest.param(HEADER + ".entry k " + "{" * 100_000, 4, 1010, "limit", id="nesting"),
        pytest.param(HEADER + ".entry " + "k" * 100_000, 4, 8, "limit", id="name"),
    ],
)
def test_outline_errors_have_a_place(text, line, column, cause):
    with pytest.raises(SourceError, match=cause) as caught:
        open_program(text)
    assert (caught.value.line, caught.value.column) == (line, column)
