// The types of cuBLAS and cuBLASLt.
#pragma once

// CUDA's and HIP's numbers for the types of elements.
enum { R_32F, R_64F, R_16F, R_8I, C_32F, C_64F, R_32I = 10, R_16BF = 14 };
enum { COMPUTE_16F = 64, COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72 };
enum { MOST_ARGUMENTS = 23 };

typedef struct {
    void *stream;  // as the program named it
    int on_device, math, atomics, processors;
} Blas;

// A function of hipBLAS. The build makes one from each row of the table that goes there.
typedef struct {
    const char *name, *suffix;
    const char *kinds;  // a letter for each parameter after the handle: see generate.KINDS
    int type;           // of its scalars, where no parameter says
    void *_Atomic function;
} Routine;

typedef struct {
    int operation;
    const void *address;
    int type;
    int64_t leading, stride;
} Operand;

// c = alpha a b + beta c
typedef struct {
    int64_t m, n, k, batch;
    const void *alpha, *beta;
    int compute;
    Operand a, b, c;
} Product;

// A program may keep these three in opaque structures of its own: 256 bytes for the first, 64 for the others.
typedef struct {
    int compute, scale_type, pointer_mode, operations[3], fill, epilogue;
    void *bias, *auxiliary, *scales[8];
    int64_t bias_stride, auxiliary_leading, auxiliary_stride, alpha_stride;
    int processors, auxiliary_type, bias_type, scale_modes[6];
    char fast_accumulation;
} LtOperation;

typedef struct {
    int type, order;
    uint64_t rows, columns;
    int64_t leading, stride, plane_offset;
    int batch, batch_mode;
} LtLayout;

typedef struct {
    uint64_t workspace, implementations;
    int search_mode, reductions, alignments[4];
    float waves;
} LtPreference;

typedef struct {
    uint64_t algorithm[8];
    size_t workspace;
    int state;
    float waves;
    int unused[4];
} LtOffer;

// Where a description keeps each attribute, by the attribute's number.
typedef struct {
    struct {
        unsigned char offset, size;
    } at[40];
} LtFields;
extern const LtFields lt_operation_fields, lt_layout_fields, lt_preference_fields;
