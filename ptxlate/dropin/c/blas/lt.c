// cuBLASLt's matmul: hipBLAS's product, and then a kernel of ours for the bias and the activation.
// hipBLASLt would fuse them, but it serves only some of the GPUs.
#include "../core/core.h"

enum { BY_COLUMNS, BY_ROWS };
enum { PLAIN = 1, RELU = 2, BIAS = 4, GELU = 32 };

#define FIELD(type, name) {offsetof(type, name), sizeof((type *)0)->name}
#define OPERATION(name) FIELD(LtOperation, name)
const LtFields lt_operation_fields = {{
    OPERATION(compute),
    OPERATION(scale_type),
    OPERATION(pointer_mode),
    OPERATION(operations[0]),
    OPERATION(operations[1]),
    OPERATION(operations[2]),
    OPERATION(fill),
    OPERATION(epilogue),
    OPERATION(bias),
    [10] = OPERATION(bias_stride),
    OPERATION(auxiliary),
    OPERATION(auxiliary_leading),
    OPERATION(auxiliary_stride),
    OPERATION(alpha_stride),
    OPERATION(processors),
    [17] = OPERATION(scales[0]),
    OPERATION(scales[1]),
    OPERATION(scales[2]),
    OPERATION(scales[3]),
    OPERATION(scales[4]),
    OPERATION(auxiliary_type),
    OPERATION(scales[5]),
    OPERATION(scales[6]),
    OPERATION(fast_accumulation),
    OPERATION(bias_type),
    [31] = OPERATION(scale_modes[0]),
    OPERATION(scale_modes[1]),
    OPERATION(scale_modes[2]),
    OPERATION(scale_modes[3]),
    OPERATION(scale_modes[4]),
    OPERATION(scales[7]),
    OPERATION(scale_modes[5]),
}};
#define LAYOUT(name) FIELD(LtLayout, name)
const LtFields lt_layout_fields = {{
    LAYOUT(type),
    LAYOUT(order),
    LAYOUT(rows),
    LAYOUT(columns),
    LAYOUT(leading),
    LAYOUT(batch),
    LAYOUT(stride),
    LAYOUT(plane_offset),
    LAYOUT(batch_mode),
}};
#define PREFERENCE(name) FIELD(LtPreference, name)
const LtFields lt_preference_fields = {{
    PREFERENCE(search_mode),
    PREFERENCE(workspace),
    [3] = PREFERENCE(reductions),
    [5] = PREFERENCE(alignments[0]),
    PREFERENCE(alignments[1]),
    PREFERENCE(alignments[2]),
    PREFERENCE(alignments[3]),
    PREFERENCE(waves),
    [12] = PREFERENCE(implementations),
}};
_Static_assert(sizeof(LtOperation) <= 256 && sizeof(LtLayout) <= 64 && sizeof(LtPreference) <= 64,
               "they must fit");

// Room for any of the three.
void *lt_new(void **result) { return *result = zeroed(sizeof(LtOperation)); }

Status lt_operation_start(LtOperation *operation, int compute, int scale_type) {
    *operation = (LtOperation){compute,           scale_type,           .fill = 2,
                               .epilogue = PLAIN, .auxiliary_type = -1, .bias_type = -1};
    return OK;
}

Status lt_layout_start(LtLayout *layout, int type, uint64_t rows, uint64_t columns, int64_t leading) {
    return PUT(LtLayout, layout, (LtLayout){type, BY_COLUMNS, rows, columns, leading, .batch = 1});
}

Status lt_preference_start(LtPreference *preference) {
    return PUT(LtPreference, preference, (LtPreference){0, UINT64_MAX, 0, 7, {256, 256, 256, 256}, 0});
}

Status lt_set(const LtFields *fields, char *description, int attribute, const void *value, size_t bytes) {
    REQUIRE((size_t)attribute < COUNT(fields->at) && bytes && bytes == fields->at[attribute].size,
            INVALID_VALUE);
    memcpy(description + fields->at[attribute].offset, value, bytes);
    return OK;
}

Status lt_get(const LtFields *fields, const char *description, int attribute, void *value, size_t room,
              size_t *written) {
    REQUIRE((size_t)attribute < COUNT(fields->at) && fields->at[attribute].size, INVALID_VALUE);
    size_t size = fields->at[attribute].size;
    REQUIRE(room ? value && room == size : written != NULL, INVALID_VALUE);
    if (room) memcpy(value, description + fields->at[attribute].offset, size);
    return PUT_IF(size_t, written, size);
}

// A matrix kept by rows is its transpose kept by columns.
static Operand operand(const void *address, const LtLayout *layout, bool transposed) {
    return (Operand){transposed != (layout->order == BY_ROWS), address, layout->type, layout->leading,
                     layout->stride};
}

static Status check_layout(const LtLayout *layout, bool transposed, uint64_t rows, uint64_t columns,
                           int batch) {
    REQUIRE(layout->order <= BY_ROWS && !layout->plane_offset && !layout->batch_mode,
            lacking("this layout in cuBLASLt"));
    REQUIRE(element_size(layout->type), lacking("this type of element in cuBLASLt"));
    REQUIRE(layout->rows == (transposed ? columns : rows) && layout->columns == (transposed ? rows : columns),
            INVALID_VALUE);
    REQUIRE(layout->batch == batch || layout->batch == 1, INVALID_VALUE);
    return layout->leading >= (int64_t)(layout->order == BY_ROWS ? layout->columns : layout->rows)
               ? OK
               : INVALID_VALUE;
}

static bool is_float(int type) { return type == R_32F || type == R_16F || type == R_16BF; }

static Status check(const LtOperation *operation, const LtLayout *a, const LtLayout *b, const LtLayout *c,
                    const LtLayout *d) {
    const int *transposed = operation->operations;
    uint64_t m = d->rows, n = d->columns, k = transposed[0] ? a->rows : a->columns;
    TRY(check_layout(a, transposed[0], m, k, d->batch) ?: check_layout(b, transposed[1], k, n, d->batch));
    TRY(check_layout(c, false, m, n, d->batch) ?: check_layout(d, false, m, n, d->batch));
    REQUIRE(c->type == d->type && c->order == d->order && !transposed[2],
            lacking("a C unlike D in cuBLASLt"));
    bool complex = d->type == C_32F || d->type == C_64F;
    REQUIRE(!complex || (transposed[0] < 2 && transposed[1] < 2), lacking("conjugation in cuBLASLt"));
    REQUIRE(operation->scale_type == (complex ? d->type : summing_type(operation->compute)),
            lacking("this scale type in cuBLASLt"));
    REQUIRE(operation->pointer_mode <= 1, lacking("a vector of alphas in cuBLASLt"));
    for (size_t i = 0; i < COUNT(operation->scales); i++)
        REQUIRE(!operation->scales[i], lacking("scaled matrices in cuBLASLt"));
    bool simple = !(operation->epilogue & ~(RELU | BIAS | GELU)) && is_float(d->type) &&
                  (operation->bias_type < 0 || is_float(operation->bias_type));
    return operation->epilogue == PLAIN || simple ? OK : lacking("this epilogue in cuBLASLt");
}

// There is one algorithm, and it needs no workspace.
Status lt_offer(LtOffer *offer, const LtOperation *operation, const LtLayout *a, const LtLayout *b,
                const LtLayout *c, const LtLayout *d) {
    return check(operation, a, b, c, d) ?: PUT(LtOffer, offer, (LtOffer){.waves = 1});
}

static const char epilogue_source[] = {
#include "epilogue.h"
};

static Status finish(const LtOperation *operation, const LtLayout *layout, void *d, Stream *stream) {
    enum { THREADS = 256 };
    static Kernel *kernel;
    {
        HOLD(&books);
        if (!kernel) kernel_register(module_register(epilogue_source), epilogue_source, "epilogue");
        kernel = handle_find(epilogue_source, KERNEL);
    }
    REQUIRE(operation->bias || !(operation->epilogue & BIAS), INVALID_VALUE);
    bool by_rows = layout->order == BY_ROWS;
    int64_t inner = by_rows ? layout->columns : layout->rows, count = layout->rows * layout->columns;
    int bias_type = operation->bias_type < 0 ? layout->type : operation->bias_type;
    const void *arguments[] = {&d,
                               &layout->type,
                               &inner,
                               &count,
                               &layout->leading,
                               &layout->stride,
                               &layout->order,
                               &operation->bias,
                               &bias_type,
                               &operation->bias_stride,
                               &operation->epilogue};
    Shape shape = {{(count + THREADS - 1) / THREADS, layout->batch, 1}, .block = {THREADS, 1, 1}};
    return launch(kernel, shape, (void **)arguments, NULL, stream);
}

static Status copy_matrices(char *to, const LtLayout *d, const char *from, const LtLayout *c,
                            Stream *stream) {
    size_t size = element_size(d->type);
    size_t width = (d->order == BY_ROWS ? d->columns : d->rows) * size,
           rows = d->order == BY_ROWS ? d->rows : d->columns;
    for (int i = 0; i < d->batch; i++, to += d->stride * size, from += c->stride * size) {
        Work work;
        TRY(copy_2d(&work, pitched(to, d->leading * size), pitched(from, c->leading * size), width, rows,
                    DEVICE_TO_DEVICE));
        TRY(submit(stream, &work));
    }
    return OK;
}

// `matrices` and `layouts` are those of A, B, C and D.
Status lt_multiply(Blas *, const LtOperation *operation, const void *alpha, const void *beta, void **matrices,
                   const LtLayout **layouts, void *stream_handle) {
    const LtLayout *a = layouts[0], *b = layouts[1], *c = layouts[2], *d = layouts[3];
    Stream *stream;
    TRY(check(operation, a, b, c, d) ?: find_stream(&stream, stream_handle));
    if (!d->rows || !d->columns || !d->batch) return OK;
    bool reads_c =
        operation->pointer_mode || memcmp(beta, (char[16]){0}, element_size(operation->scale_type));
    if (reads_c && matrices[2] && matrices[2] != matrices[3])
        TRY(copy_matrices(matrices[3], d, matrices[2], c, stream));
    // D kept by rows is the transpose of the product, with A and B exchanged.
    bool swap = d->order == BY_ROWS;
    Operand left = operand(matrices[0], a, !!operation->operations[0] != swap);
    Operand right = operand(matrices[1], b, !!operation->operations[1] != swap);
    Product product = {swap ? d->columns : d->rows,
                       swap ? d->rows : d->columns,
                       operation->operations[0] ? a->rows : a->columns,
                       d->batch,
                       alpha,
                       beta,
                       operation->compute,
                       swap ? right : left,
                       swap ? left : right,
                       operand(matrices[3], d, swap)};
    TRY(blas_product(&(Blas){stream_handle, .on_device = operation->pointer_mode}, &product));
    return operation->epilogue == PLAIN ? OK : finish(operation, d, matrices[3], stream);
}
