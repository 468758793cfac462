"""Sizes past which input is refused. Each is several times what the largest real libraries need."""

_MIB = 1 << 20

MAX_IMAGE_BYTES = 1024 * _MIB  # a loaded code object: its code and all its variables
MAX_STORED_BYTES = 512 * _MIB  # in a code object's file: its code, or its initialised variables
MAX_ALIGNMENT = 1 << 16  # of a variable
MAX_MODULE_BYTES = 256 * _MIB  # the text of one PTX module, decompressed
MAX_PROGRAM_BYTES = 8192 * _MIB  # the text of all modules in one file, decompressed
MAX_MODULES = 100_000  # in one file
MAX_MODULE_NAMES = 500_000  # top-level names in one module
MAX_STATEMENT_NAMES = 256  # declared by one top-level statement
MAX_NAME_LENGTH = 32_768  # of a top-level name
MAX_BRACE_DEPTH = 1000  # of blocks and initialisers
MAX_NESTING = 200  # of scopes in a function
MAX_REGISTER_RANGE = 1 << 24  # the N of `.reg .b32 %r<N>`
MAX_BRANCH_TARGETS = 1 << 16  # in one `.branchtargets` or `.calltargets` list
MAX_DIMENSIONS = 32  # of an array
MAX_VARIABLE_BYTES = 1024 * _MIB  # of one variable
MAX_LOCAL_BYTES = 120 * 1024  # of a function's `.local` variables: AMD's scratch holds 128 KiB a thread
MAX_PARAMETER_BYTES = 32_764  # of a kernel's parameters, as in CUDA
MAX_DECLARATION_BYTES = 32 * _MIB  # the text of one function or variable
MAX_KERNEL_STATEMENTS = 500_000  # in a kernel and the functions that it calls
