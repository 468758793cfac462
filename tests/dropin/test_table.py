import inspect
import re

import pytest

from docs import functions
from ptxlate.dropin import build, table


def test_the_page_of_functions_is_up_to_date():
    assert functions.PAGE.read_text() == functions.page(), "run: python docs/functions.py"


def test_no_library_has_a_name_twice():
    for soname, library in table.LIBRARIES.items():
        names = [name for one in table.functions() if one.is_in(library) for name in one.forms.values()]
        assert len(names) == len(table.exports(soname)) > 30


def test_support():
    assert table.support("libcudart.so.12", "cudaGetDeviceProperties_v2") == "served"
    assert table.support("libcudart.so.13", "cudaGetDeviceProperties_v2") is None
    assert table.support("libcuda.so.1", "cuMemcpyHtoD_v2_ptds") == "served"
    assert table.support("libcuda.so.1", "cuGLInit") == "lacking"


@pytest.mark.skipif(not build.is_supported(), reason="hip-python needs Linux on x86-64")
def test_each_blas_routine_has_the_parameters_of_hipblas():
    from rocm.bindings import hipblas

    def landmarks(names):
        return [name if re.fullmatch(r"ld.|inc.|alpha|beta|uplo|side|diag", name) else "" for name in names]

    routines = [function for function in table.functions() if function.hipblas_name]
    assert len(routines) > 200
    for function in routines:
        for suffix in function.forms:
            theirs = inspect.signature(getattr(hipblas, function.hipblas_name + suffix)).parameters
            ours = (parameter.name for parameter in function.parameters)
            assert landmarks(ours) == landmarks(map(str.lower, theirs)), function.name
