"""Checked BLAS calls, in the form in which a library gets them. Matrices are column-major."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np


class DataType(NamedTuple):
    storage: str  # NumPy's name; bf16 is held as its bits
    suffix: str  # of its constant: CUDA_R_16F, HIP_R_16F
    number: int  # the constant's value, which the two share


DATA_TYPES = {
    "f32": DataType("float32", "R_32F", 0),
    "f64": DataType("float64", "R_64F", 1),
    "f16": DataType("float16", "R_16F", 2),
    "s8": DataType("int8", "R_8I", 3),
    "c32": DataType("complex64", "C_32F", 4),
    "c64": DataType("complex128", "C_64F", 5),
    "s32": DataType("int32", "R_32I", 10),
    "bf16": DataType("uint16", "R_16BF", 14),
}

# The types of A and B, of C, and of the computation that both cuBLAS and hipBLAS take, and for each
# the type of alpha and beta. "tf32" allows the inputs to be cut short, and does not demand it.
GEMM_TYPES = {
    ("f16", "f16", "f16"): "f16",
    ("f16", "f16", "f32"): "f32",
    ("f16", "f32", "f32"): "f32",
    ("bf16", "bf16", "f32"): "f32",
    ("bf16", "f32", "f32"): "f32",
    ("f32", "f32", "f32"): "f32",
    ("f32", "f32", "tf32"): "f32",
    ("f64", "f64", "f64"): "f64",
    ("s8", "s32", "s32"): "s32",
    ("c32", "c32", "f32"): "c32",
    ("c64", "c64", "f64"): "c64",
}


@dataclass(frozen=True)
class Matrix:
    address: int  # of the first element, or of the table of pointers in a batch that has one
    type: str
    rows: int
    columns: int
    leading: int
    stride: int = 0  # elements from one matrix of a strided batch to the next

    @property
    def itemsize(self) -> int:
        return np.dtype(DATA_TYPES[self.type].storage).itemsize

    @property
    def nbytes(self) -> int:
        """From the first element of one matrix to the end of its last."""
        if not self.rows or not self.columns:
            return 0
        return ((self.columns - 1) * self.leading + self.rows) * self.itemsize


@dataclass(frozen=True)
class Gemm:
    """C = alpha op(A) op(B) + beta C. An operation is "N", "T" or "C"."""

    transa: str
    transb: str
    alpha: np.generic
    a: Matrix
    b: Matrix
    beta: np.generic
    c: Matrix
    compute: str
    batch: int = 1
    tables: bool = False  # whether the addresses are of tables of pointers


@dataclass(frozen=True)
class Syrk:
    """C = alpha op(A) op(A)^T + beta C, in the triangle "L" or "U" of C."""

    uplo: str
    trans: str
    alpha: np.generic
    a: Matrix
    beta: np.generic
    c: Matrix


@dataclass(frozen=True)
class Trsm:
    """B = X, where op(A) X = alpha B for the side "L", and X op(A) = alpha B for "R"."""

    side: str
    uplo: str
    trans: str
    diag: str  # "U" if the diagonal is taken to be ones, else "N"
    alpha: np.generic
    a: Matrix
    b: Matrix


Call = Gemm | Syrk | Trsm


class Library(Protocol):
    def run(self, call: Call, stream: int) -> None: ...

    def close(self) -> None: ...
