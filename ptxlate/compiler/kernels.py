"""One kernel's way from text to object code, through the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from typing import Any, Generic, TypeVar

from ptxlate.codegen.worker import Worker, borrow_worker, internal_error
from ptxlate.codeobject.linker import link_objects
from ptxlate.codeobject.metadata import info_record, recorded_info
from ptxlate.compiler import cache
from ptxlate.compiler.program import Program, recorded_variable, unit_key
from ptxlate.errors import PtxlateError, SourceError
from ptxlate.interface import KernelInfo, Options, Translation, Variable
from ptxlate.ptx.unit import Unit

T = TypeVar("T")


@dataclass(frozen=True)
class Built:
    info: KernelInfo
    variables: tuple[Variable, ...]
    object: bytes  # relocatable


@dataclass(frozen=True)
class Product(Generic[T]):
    """Something that can be made of a kernel, and how it is kept in the cache."""

    name: str
    emitter: str | None  # the function of `codegen.llvm` that it needs
    record: Callable[[Translation, Any], object]  # plain data, given what the emitter returned
    result: Callable[[Any], T]


def _built_record(translation: Translation, code: bytes) -> object:
    return info_record(translation.info), [astuple(variable) for variable in translation.variables], code


def _built(record: Any) -> Built:
    info, variables, code = record
    return Built(recorded_info(info), tuple(map(recorded_variable, variables)), code)


INFO = Product("info", None, lambda translation, _: info_record(translation.info), recorded_info)
IR = Product("ir", None, lambda translation, _: translation.ir, str)
OBJECT = Product("object", "emit_object", _built_record, _built)
ASSEMBLY = Product("assembly", "emit_assembly", lambda _, text: text, str)
_PRODUCTS: dict[str, Product[Any]] = {product.name: product for product in (INFO, IR, OBJECT, ASSEMBLY)}


def check_kernel(program: Program, name: str, options: Options, *, aside: bool = False) -> KernelInfo:
    """Translate a kernel without generating code. With `aside`, threads can do so side by side."""
    with borrow_worker() as worker:
        return make(INFO, program.unit(program.find_kernel(name)), options, worker, translate_there=aside)


def build_kernel(program: Program, name: str, options: Options, *, aside: bool = False) -> Built:
    with borrow_worker() as worker:
        return make(OBJECT, program.unit(program.find_kernel(name)), options, worker, translate_there=aside)


def link(
    builts: Iterable[Built], addresses: Mapping[str, int] | None = None, variables: Iterable[Variable] = ()
) -> bytes:
    """A code object with these kernels, their variables, and any other `variables`.

    Those in `addresses` stay where the caller put them, so that kernels loaded apart share one copy.
    """
    builts = list(builts)
    used = [variable for built in builts for variable in built.variables]
    return link_objects([b.object for b in builts], [b.info for b in builts], [*used, *variables], addresses)


def make(
    product: Product[T], unit: Unit, options: Options, worker: Worker, *, translate_there: bool = False
) -> T:
    """LLVM always runs in `worker`. Translating there too lets threads work side by side."""

    def record() -> object:
        with _naming(unit):
            if translate_there:
                return worker.call(f"{__name__}:_make_in_worker", product.name, unit, options)
            if product.emitter:
                worker.start()
            return _make(
                product,
                unit,
                options,
                lambda name, *given: worker.call(f"ptxlate.codegen.llvm:{name}", *given),
            )

    settings = vars(options) | {"target": options.target.name}
    key = cache.key_of(product.name, unit_key(unit), settings)
    return product.result(cache.cached(key, record))


def _make(
    product: Product[Any], unit: Unit, options: Options, emit: Callable[[str, str, str], object]
) -> object:
    from ptxlate.compiler.stubs import stub_kind
    from ptxlate.pipeline import translate  # with Lark, which a warm start does without

    translation = translate(unit, options)
    translation = replace(translation, info=replace(translation.info, stub=stub_kind(unit)))
    emitted = emit(product.emitter, translation.ir, options.target.name) if product.emitter else None
    return product.record(translation, emitted)


def _make_in_worker(product: str, unit: Unit, options: Options) -> object:
    from ptxlate.codegen import llvm

    return _make(_PRODUCTS[product], unit, options, lambda name, *given: getattr(llvm, name)(*given))


@contextmanager
def _naming(unit: Unit) -> Iterator[None]:
    """Points any failure that has no place of its own at the kernel."""
    kernel = unit.declarations[unit.kernel]
    try:
        yield
    except SourceError:
        raise
    except PtxlateError as error:
        raise kernel.error(str(error), kernel.start) from None
    except Exception as error:
        raise kernel.error(str(internal_error(error)), kernel.start) from error
