// Fills of one to three dimensions, with values of one, two or four bytes.
#include "../core/core.h"

Status fill(Work *work, void *address, size_t pitch, unsigned value, unsigned element, size_t width,
            size_t rows) {
    *work = (Work){FILL_WORK, .fill = {address, pitch, value, element, width, rows}};
    if (!width || !rows) return OK;
    REQUIRE((uintptr_t)address % element == 0, INVALID_VALUE);
    REQUIRE(rows == 1 || (width * element <= pitch && pitch % element == 0), INVALID_VALUE);
    MemoryKind kind;
    TRY(check_span(&kind, address, (rows - 1) * pitch + width * element));
    return kind || is_foreign_memory(address) ? OK : INVALID_VALUE;
}

Status fill_work(Work *work, const Fill *given) {
    REQUIRE(given->element == 1 || given->element == 2 || given->element == 4, INVALID_VALUE);
    REQUIRE(given->width && given->rows, INVALID_VALUE);
    return fill(work, given->address, given->pitch, given->value, given->element, given->width, given->rows);
}

// A fill that is not asynchronous waits only if the host can see the memory.
Status submit_fill(Stream *stream, const Work *work) {
    MemoryKind kind = allocation_at(work->fill.address).kind;
    if (is_host_memory(kind) || kind == MANAGED_MEMORY) return complete(stream, work);
    return capture_forbid(stream) ?: submit(stream, work);
}

Status fill_box(Pitched box, int value, Extent extent, Stream *stream, Submit *how) {
    REQUIRE(extent.depth <= 1 || extent.height <= box.rows, INVALID_VALUE);
    if (extent.height == box.rows) extent = (Extent){extent.width, extent.height * extent.depth, 1};
    for (size_t plane = 0; plane < extent.depth; plane++) {
        Work work;
        TRY(fill(&work, box.address + plane * box.rows * box.pitch, box.pitch, value, 1, extent.width,
                 extent.height));
        TRY(how(stream, &work));
    }
    return OK;
}

static Status fill_run(const Fill *fill, char *address, size_t bytes, void *queue) {
    for (size_t piece; bytes; bytes -= piece, address += piece) {
        piece = before_seam(address, bytes);
        if (fill->element == 1) TRY(hip.MemsetD8Async(address, fill->value, piece, queue));
        else if (fill->element == 2) TRY(hip.MemsetD16Async(address, fill->value, piece / 2, queue));
        else TRY(hip.MemsetD32Async(address, fill->value, piece / 4, queue));
    }
    return OK;
}

Status fill_perform(const Fill *fill, void *queue) {
    size_t width = fill->width * fill->element, span = (fill->rows - 1) * fill->pitch + width;
    if (!width || !fill->rows) return OK;
    if (fill->rows == 1 || width == fill->pitch) return fill_run(fill, fill->address, span, queue);
    if (fill->element == 1 && before_seam(fill->address, span) == span)
        return hip.Memset2DAsync(fill->address, fill->pitch, fill->value & 0xff, width, fill->rows, queue);
    for (size_t row = 0; row < fill->rows; row++)
        TRY(fill_run(fill, fill->address + row * fill->pitch, width, queue));
    return OK;
}
