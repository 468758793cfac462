"""What a program or a library asks of the system that it is loaded into."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ptxlate.codeobject import elf
from ptxlate.codeobject.elf import Elf, SectionHeader, SymbolEntry
from ptxlate.containers.fatbin import FileData
from ptxlate.errors import PtxlateError

# NVIDIA's libraries that need its GPU, with how their functions' names start.
_LIBRARIES = {
    "cudart": "(?:__)?cuda[A-Z]",
    "cuda": "cu[A-Z]",
    "nvidia-ml": "nvml[A-Z]",
    "nvcuvid": "cuvid[A-Z]",
    "nvinfer": "createInfer",
    "cufile": "cuFile",
    "nvshmem": "nvshmem",
} | {
    stem: f"{stem}[A-Za-z]"
    for stem in (
        "cublasLt",
        "cublas",
        "cusparseLt",
        "cusparse",
        "cusolver",
        "cufft",
        "curand",
        "cudnn",
        "cutensor",
        "cudss",
        "cupti",
        "nccl",
        "nvjpeg",
        "npp",
    )
}
# auditwheel puts a hash in the name of a library that it copies into a wheel.
_HASH = "-[0-9a-f]{8}"
_PARTS = "_(?:ops|cnn|adv|graph|engines|heuristic|plugin|host)[a-z_]*|(?<=npp)[a-z]+|(?<=cufft)w|Mg"
_LIBRARY = re.compile(rf"lib({'|'.join(_LIBRARIES)})(?:{_PARTS})?(?:{_HASH})?\.so(?:\.\d+)*")
_NAMED_LIBRARY = re.compile(rf"({_LIBRARY.pattern})\0".encode())
_CUDA_TORCH = ("libtorch_cuda", "libc10_cuda")
_RUNTIME_FUNCTION = re.compile(_LIBRARIES["cudart"])
_IN_STATIC_RUNTIME = b"cudaErrorInsufficientDriver\0", b"libcuda.so.1\0"
_ET_EXEC, _EM_X86_64 = 2, 62
_DT_NEEDED, _DT_RPATH, _DT_RUNPATH = 1, 15, 29
_CALL, _JUMP = 0xE8, 0xE9  # x86's, each with a 32-bit distance
_SINCE_CUDA_12 = "cudaGraphInstantiateWithParams"

# How CUDA's runtime is linked. "stripped" is static with no symbols, and "old" is static and before CUDA 12.
Runtime = Literal["shared", "static", "stripped", "old"]


@dataclass(frozen=True)
class Host:
    imports: dict[str, list[str]]  # each CUDA library that it is linked with, and the functions used
    opens: dict[str, list[str]]  # the same for those that it names in its data, and so may load later
    runtime: Runtime | None
    static_calls: list[str]  # the functions of a static runtime that it calls
    needs_torch: bool  # the CUDA build of PyTorch
    has_amd_code: bool
    needed: list[str]  # all other libraries that it is linked with
    search_path: list[str]

    @property
    def uses_cuda(self) -> bool:
        return bool(self.imports or self.opens or self.runtime or self.needs_torch)


def library_stem(name: str) -> str | None:
    """`cublas` for `libcublas.so.12`; None for a library that is not CUDA's."""
    match = _LIBRARY.fullmatch(name)
    return match and match[1]


def read_host(data: FileData, origin: str) -> Host | None:
    """None for anything but a 64-bit program or shared library."""
    if data[:6] != elf.IDENT[:6] or elf.machine(data[: elf.HEADER.size]) in (elf.EM_AMDGPU, elf.EM_CUDA):
        return None
    if int.from_bytes(data[16:18], "little") not in (_ET_EXEC, elf.ET_DYN):
        return None
    try:
        return _Reader(data).host()
    except PtxlateError as error:
        raise PtxlateError(f"{origin}: {error}") from None


class _Reader:
    def __init__(self, data: FileData) -> None:
        self._file = file = Elf(data, any_machine=True)
        if not file.sections:
            raise PtxlateError("its ELF section headers have been stripped")
        names = file.contents(file.section(file.header.section_names))
        self._named = {names[s.name : s.name + 32].partition(b"\0")[0]: s for s in file.sections}

    def host(self) -> Host:
        dynamic = list(self._dynamic())
        linked = [text for tag, text in dynamic if tag == _DT_NEEDED]
        undefined = [s.name for s in self._symbols(b".dynsym") if s.section == elf.SHN_UNDEF]
        imports = {name: _functions_of(name, undefined) for name in linked if library_stem(name)}
        constants = self._contents(b".rodata")
        runtime: Runtime | None = None
        static: list[SymbolEntry] = []
        if "cudart" in map(library_stem, imports):
            runtime = "shared"
        elif all(text in constants for text in _IN_STATIC_RUNTIME):
            defined = (s for s in self._symbols(b".symtab") if s.type == elf.STT_FUNC and s.value)
            static = [symbol for symbol in defined if _RUNTIME_FUNCTION.match(symbol.name)]
            runtime = (
                "static" if any(s.name == _SINCE_CUDA_12 for s in static) else "old" if static else "stripped"
            )
        named = {match[1].decode() for match in _NAMED_LIBRARY.finditer(constants)} - imports.keys()
        if runtime not in (None, "shared"):  # it holds the name of the driver, and of all its functions
            named = {name for name in named if library_stem(name) != "cuda"}
        words = [word.decode() for word in re.findall(rb"\0(\w{6,80})(?=\0)", constants)] if named else []
        return Host(
            imports=imports,
            opens={name: _functions_of(name, words) for name in sorted(named)},
            runtime=runtime,
            static_calls=self._called(static),
            needs_torch=any(name.startswith(_CUDA_TORCH) for name in linked),
            has_amd_code=b".hip_fatbin" in self._named,
            needed=[name for name in linked if name not in imports and not name.startswith(_CUDA_TORCH)],
            search_path=[folder for tag, text in dynamic if tag != _DT_NEEDED for folder in text.split(":")],
        )

    def _section(self, name: bytes) -> SectionHeader | None:
        section = self._named.get(name)
        return section if section and section.type != elf.SHT_NOBITS else None

    def _contents(self, name: bytes) -> bytes:
        return self._file.contents(section) if (section := self._section(name)) else b""

    def _symbols(self, name: bytes) -> list[SymbolEntry]:
        return self._file.symbols(section) if (section := self._section(name)) else []

    def _dynamic(self) -> Iterator[tuple[int, str]]:
        table, strings = self._contents(b".dynamic"), self._contents(b".dynstr")
        for tag, at in elf.DYNAMIC.iter_unpack(table[: len(table) - len(table) % elf.DYNAMIC.size]):
            if tag in (_DT_NEEDED, _DT_RPATH, _DT_RUNPATH):
                yield tag, strings[at : at + 4096].partition(b"\0")[0].decode(errors="replace")

    def _called(self, functions: list[SymbolEntry]) -> list[str]:
        """A static runtime is linked whole, so only the machine code says which functions are used."""
        text = self._section(b".text")
        if not (functions and text and self._file.header.machine == _EM_X86_64):
            return []
        import numpy as np

        code = np.frombuffer(self._file.contents(text), np.uint8)
        sites = np.flatnonzero((code[:-4] == _CALL) | (code[:-4] == _JUMP))
        distances = np.stack([code[sites + n] for n in range(1, 5)], axis=1).view("<i4").ravel()
        targets = sites + 5 + distances
        names = {symbol.value - text.address: symbol.name for symbol in functions}
        # The runtime's calls to itself do not count.
        first = min(
            (at for at, name in names.items() if name == "__cudaRegisterFatBinary"), default=min(names)
        )
        inside = (sites >= first) & (sites <= max(names))
        return sorted(names[at] for at in names.keys() & set(targets[~inside].tolist()))


def _functions_of(library: str, names: list[str]) -> list[str]:
    stem = library_stem(library)
    assert stem
    own = filter(re.compile(_LIBRARIES[stem]).match, names)
    return sorted({name for name in own if stem.endswith("Lt") or not name.startswith(f"{stem}Lt")})
