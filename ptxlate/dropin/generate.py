"""Writes the C that follows from the table: each function's stub, and the lists that name them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ptxlate.dropin.table import LIBRARIES, Function, Library, Parameter, functions

SOURCES = Path(__file__).with_name("c")


class Kind(NamedTuple):
    """A kind of parameter or result."""

    type: str
    shown: str = "%p"  # by the trace
    fields: tuple[str, ...] = ("",)  # what `shown` takes
    object: str = ""  # the type that a handle is looked up as
    check: str = ""  # a status. `{0}` is the parameter as given, and `{1}` the object
    letter: str = "."  # how blas.c knows it


def _handle(name: str, otherwise: str = "INVALID_HANDLE") -> Kind:
    return Kind("void *", object=name, check=f"handle_require(&{{1}}, {{0}}, {name.upper()}, {otherwise})")


_INT = Kind("int", "%d")
_POINTER = Kind("void *")
KINDS = {
    "pointer": _POINTER,
    "out": Kind("void *", check="({0} ? OK : INVALID_VALUE)"),  # any pointer that must not be null
    "in": Kind("const void *"),
    "text": Kind("const char *", "%s", (' ?: "(null)"',), check="({0} ? OK : INVALID_VALUE)"),
    "byte": Kind("unsigned char", "%u"),
    "half": Kind("unsigned short", "%u"),
    "int": _INT,
    "uint": Kind("unsigned", "%u"),
    "long": Kind("int64_t", "%ld"),
    "size": Kind("size_t", "%zu"),
    "dim3": Kind("Dim3", "(%u, %u, %u)", (".x", ".y", ".z")),
    "extent": Kind("Extent", "(%zu, %zu, %zu)", (".width", ".height", ".depth")),
    "pitched": Kind("Pitched", "(%p, %zu)", (".address", ".pitch")),
    "location": Kind("Location", "(%d, %d)", (".type", ".id")),
    "format": Kind("Format"),
    "status": Kind("Status"),
    "nothing": Kind("void"),
    "device": _INT._replace(object="Device", check="find_device(&{1}, {0})"),
    "context": Kind("void *", object="Context", check="find_context(&{1}, {0})"),
    "stream": Kind("void *", object="Stream", check="find_stream(&{1}, {0} ?: DEFAULT_HANDLE)"),
    "kernel": _handle("Kernel", "{0} ? INVALID_HANDLE : INVALID_KERNEL"),
    "symbol": _handle("Symbol", "INVALID_SYMBOL"),
    "blas": _handle("Blas", "NOT_INITIALIZED"),
    **{name.lower(): _handle(name) for name in ("Array", "Event", "Link", "Module")},
    **{
        name.lower(): _handle(name, "INVALID_VALUE")
        for name in ("Chunk", "Executable", "Graph", "Node", "Object", "Pool", "Texture")
    },
    "count": _INT,
    **{
        name: _INT._replace(letter=name[0])
        for name in ("op", "fill", "diag", "side", "type", "compute", "algo")
    },
    **{
        name: _POINTER._replace(letter=code)
        for name, code in (("scalar", "S"), ("real", "R"), ("result", "O"))
    },
}
_APIS = {"cuda": "DRIVER_API", "cudart": "RUNTIME_API", "cublas": "BLAS_API", "cublasLt": "BLAS_API"}
_SCALAR_TYPES = {"H": "R_16F", "D": "R_64F", "C": "C_32F", "Z": "C_64F"}
_DEFINITION = re.compile(
    r"^(?!.*\bstatic |typedef|struct|enum)([\w(][^;{}=\n]*\([^;{}=]*\)) \{", re.MULTILINE
)


def generated_files(core_sources: Iterable[Path]) -> dict[str, str]:
    cuda = [function for function in functions() if function.api != "hip"]
    hip = [function for function in functions() if function.api == "hip"]
    runtime_names = sorted({name for f in cuda if f.api == "cudart" for name in f.forms.values()})
    epilogue = (SOURCES / "blas/epilogue.ptx").read_bytes() + b"\0"
    return {
        "declared.h": _lines(_declarations(core_sources, hip)),
        "stubs.c": _lines(['#include "core/core.h"', *_stubs(cuda), *_entry_points(cuda), *_binder(hip)]),
        "errors.h": _lines(_errors()),
        "epilogue.h": ", ".join(map(str, epilogue)),
        "runtime_names.h": _lines(f'"{name}",' for name in runtime_names),
        "forwarders.c": _lines(_forwarders(hip, cuda)),
        **{f"{soname}.s": _lines(_jumps(library)) for soname, library in LIBRARIES.items()},
        **{f"{soname}.map": f"{soname} {{ global: *; }};\n" for soname in LIBRARIES},
    }


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _symbol(function: Function, suffix: str) -> str:
    """The stub's name in libptxlate.so."""
    return f"ptxlate_{function.name}{suffix}_{function.version}"


def _kind(parameter: Parameter, suffix: str = "") -> Kind:
    return KINDS["long" if parameter.kind == "count" and suffix == "_64" else parameter.kind]


def _given(parameter: Parameter) -> str:
    return f"{parameter.name}_given" if _kind(parameter).object else parameter.name


def _signature(parameters: Iterable[Parameter], suffix: str = "") -> str:
    return ", ".join(f"{_kind(one, suffix).type} {_given(one)}" for one in parameters) or "void"


def _words(parameters: Iterable[Parameter]) -> str:
    listed = ", ".join(f"WORD({_given(one)})" for one in parameters)
    return f"WORDS({listed})" if listed else "NULL, 0"


def _stubs(cuda: Iterable[Function]) -> Iterator[str]:
    yield '#pragma GCC diagnostic ignored "-Wunused-parameter"'
    yield '#define EXPORT __attribute__((visibility("default")))'
    for function in cuda:
        for suffix in function.forms:
            yield from _stub(function, suffix)


def _stub(function: Function, suffix: str) -> Iterator[str]:
    name, api, parameters = function.forms[suffix], _APIS[function.api], function.parameters
    raw = next((mark.removeprefix("raw:") for mark in function.marks if mark.startswith("raw:")), None)
    result = KINDS[raw or "status"].type
    yield f"EXPORT {result} {_symbol(function, suffix)}({_signature(parameters, suffix)}) {{"
    if raw:
        yield f"    return {function.expression};"
    else:
        yield from (f"    {line}" for line in _checked_call(function, suffix))
        call = ", ".join(f"{one.name}={_kind(one, suffix).shown}" for one in parameters)
        shown = "".join(f", {_given(one)}{field}" for one in parameters for field in _kind(one).fields)
        yield f'    if (tracing) trace({api}, status_, "{name}({call})"{shown});'
        yield "    return status_;"
    yield "}"


def _checked_call(function: Function, suffix: str) -> Iterator[str]:
    api, expression = _APIS[function.api], function.expression
    if not expression:
        yield f'Status status_ = leave({api}, lacking("{function.forms[suffix]}"));'
        return
    need = next((mark for mark in function.marks if mark != "unsafe"), "context")
    steps = [f"enter({api}, NEEDS_{need.upper()})"] + ["capture_forbid_unsafe()"] * (
        "unsafe" in function.marks
    )
    for one in function.parameters:
        kind = _kind(one)
        if kind.object:
            yield f"__attribute__((unused)) {kind.object} *{one.name} = NULL;"
        if kind.check:
            steps.append(kind.check.format(_given(one), one.name))
    if re.search(r"\bDEFAULT\b", expression):
        yield "Stream *DEFAULT = NULL;"
        steps.append("find_stream(&DEFAULT, DEFAULT_HANDLE)")
    if "&work" in expression:
        yield "Work work;"
    if routine := function.hipblas_name:
        letters = "".join(_kind(one).letter for one in function.parameters[1:])
        scalar = _SCALAR_TYPES.get(function.name[len("cublas")], "R_32F")
        yield f'static Routine routine = {{"{routine}", "{suffix}", "{letters}", {scalar}, NULL}};'
        expression = f"blas_call(&routine, handle, {_words(function.parameters[1:])})"
    call = " ?: ".join([*steps, f"({expression})"])
    call = call.replace("DEFAULT_HANDLE", "THREAD_STREAM" if suffix.startswith("_pt") else "LEGACY_STREAM")
    call = re.sub(r"\bDRIVER\b", str(function.api == "cuda").lower(), call)
    yield f"Status status_ = leave({api}, {call});"


def _entry_points(cuda: Iterable[Function]) -> Iterator[str]:
    yield "const EntryPoint entry_points[] = {"
    for function in cuda:
        if function.api == "cuda":
            name, _, form = function.name.partition("_v")
            symbols = [_symbol(function, suffix) for suffix in function.forms]
            yield f'    {{"{name}", {form or 1}, {function.version}, {symbols[0]}, {symbols[-1]}}},'
    yield "    {0},\n};"


def _jumps(library: Library) -> Iterator[str]:
    """A library of NVIDIA's name is only a jump for each function."""
    for function in functions():
        for suffix, name in function.forms.items() if function.is_in(library) else ():
            yield f".globl {name}; .type {name}, @function"
            yield f"{name}: jmp *{_symbol(function, suffix)}@GOTPCREL(%rip); .size {name}, . - {name}"
    yield '.section .note.GNU-stack, "", @progbits'


def _declarations(sources: Iterable[Path], hip: Iterable[Function]) -> Iterator[str]:
    for source in sources:
        yield from (f"{definition};" for definition in _DEFINITION.findall(source.read_text()))
    yield "void hip_bind(void *library, bool blas);"
    yield "extern struct Hip {"
    for function in hip:
        yield f"    Status (*{function.name[3:]})({_signature(function.parameters)});"
    yield "} hip;"


def _binder(hip: Iterable[Function]) -> Iterator[str]:
    """A function that this release of HIP lacks fails when it is called, and no sooner."""
    yield "#include <dlfcn.h>\nstruct Hip hip;"
    for function in hip:
        what = f"a call that needs {function.name}, which this HIP lacks,"
        yield f'static Status no_{function.name}(void) {{ return lacking("{what}"); }}'
    yield "void hip_bind(void *library, bool blas) {"
    for function in hip:
        name, blas = function.name, str(function.name.startswith("hipblas")).lower()
        yield f'    if (blas == {blas}) hip.{name[3:]} = dlsym(library, "{name}") ?: (void *)no_{name};'
    yield "}"


def _forwarders(hip: Iterable[Function], cuda: Iterable[Function]) -> Iterator[str]:
    written = (SOURCES / "emulated/hip.c").read_text()
    calls = {f.name: (f.parameters, "") for f in hip if f"EXPORT int {f.name}(" not in written}
    for function in cuda:
        if routine := function.hipblas_name:
            calls |= {routine + suffix: (function.parameters, suffix) for suffix in function.forms}
    yield '#include "remote/remote.h"\nint forward(const char *, const uint64_t *, size_t, int);'
    for name, (parameters, suffix) in calls.items():
        yield f'__attribute__((visibility("default"))) int {name}({_signature(parameters, suffix)}) {{'
        yield f'    return forward("{name}", {_words(parameters)}, -1);\n}}'


def _errors() -> Iterator[str]:
    for line in Path(__file__).with_name("errors.txt").read_text().splitlines():
        if not line.startswith("#"):
            code, runtime, driver, *description = line.split()
            words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", runtime).upper()
            driver = words if driver == "=" else driver
            names = [
                f'"{prefix}{name}"' if name != "-" else "NULL"
                for prefix, name in (("cudaError", runtime), ("CUDA_ERROR_", driver))
            ]
            text = " ".join(description) or (driver if runtime == "-" else words).lower().replace("_", " ")
            yield f'{{{code}, {names[0]}, {names[1]}, "{text}"}},'
