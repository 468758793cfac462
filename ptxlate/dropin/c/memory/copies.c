// Copies. Every form that the APIs have becomes one Copy, of a box of bytes.
#include "../core/core.h"

Place pitched(const void *address, size_t pitch) { return (Place){(char *)address, .pitch = pitch}; }

Place in_array(Array *array, size_t x, size_t y) {
    return (Place){array->address, array, {x, y, 0}, array->pitch, array->extent.height ?: 1};
}

static char *start_of(const Place *place) {
    return place->address + (place->position.z * place->rows + place->position.y) * place->pitch +
           place->position.x;
}

// Checks that `bytes` from `address` lie in one allocation, or in a run of mappings, if the start is in any.
Status check_span(MemoryKind *kind, const char *address, size_t bytes) {
    REQUIRE(address, INVALID_VALUE);
    Allocation one = allocation_at(address);
    *kind = one.kind;
    while (one.kind == MAPPED_MEMORY && bytes > (size_t)(one.address + one.size - address))
        REQUIRE((one = allocation_at(one.address + one.size)).kind == MAPPED_MEMORY, INVALID_VALUE);
    return !one.kind || bytes <= (size_t)(one.address + one.size - address) ? OK : INVALID_VALUE;
}

// Whether it is memory that another user of HIP in this process allocated, such as ROCm's PyTorch.
bool is_foreign_memory(const void *address) {
    return !hip.MemGetAddressRange(&(void *){0}, &(size_t){0}, address);
}

static Status check_place(MemoryKind *kind, const Place *place, Extent extent, bool said_on_device) {
    Position at = place->position;
    if (place->array) {
        Extent whole = place->array->extent;
        REQUIRE(at.x + extent.width <= whole.width * place->array->element, INVALID_VALUE);
        REQUIRE(at.y + extent.height <= place->rows && at.z + extent.depth <= (whole.depth ?: 1),
                INVALID_VALUE);
    } else if (extent.height > 1 || extent.depth > 1) {
        REQUIRE(at.x + extent.width <= place->pitch,
                extent.width > place->pitch ? INVALID_PITCH : INVALID_VALUE);
        REQUIRE(extent.depth == 1 || at.y + extent.height <= place->rows, INVALID_VALUE);
    }
    size_t span = ((extent.depth - 1) * place->rows + extent.height - 1) * place->pitch + extent.width;
    TRY(check_span(kind, place->address ? start_of(place) : NULL, span));
    return *kind || !said_on_device || is_foreign_memory(start_of(place)) ? OK : INVALID_VALUE;
}

static Status copy_box(Work *work, Place to, Place from, Extent extent, int direction) {
    REQUIRE((unsigned)direction <= ANY_DIRECTION, INVALID_DIRECTION);
    Copy *copy = &(*work = (Work){COPY_WORK, .copy = {to, from, extent, .direction = direction}}, work)->copy;
    if (!extent.width || !extent.height || !extent.depth) return OK;
    bool to_device = direction == HOST_TO_DEVICE || direction == DEVICE_TO_DEVICE;
    bool from_device = direction == DEVICE_TO_HOST || direction == DEVICE_TO_DEVICE;
    if (direction != ANY_DIRECTION)
        REQUIRE((to_device || !to.array) && (from_device || !from.array), INVALID_DIRECTION);
    MemoryKind to_kind, from_kind;
    TRY(check_place(&to_kind, &to, extent, to_device));
    TRY(check_place(&from_kind, &from, extent, from_device));
    copy->to_pageable = !to_kind && !to_device;
    copy->from_pageable = !from_kind && !from_device;
    copy->on_device = to_kind == DEVICE_MEMORY && from_kind == DEVICE_MEMORY;
    copy->in_pieces = to_kind == MAPPED_MEMORY || from_kind == MAPPED_MEMORY;
    return OK;
}

Status copy_1d(Work *work, void *to, const void *from, size_t bytes, int direction) {
    return copy_box(work, pitched(to, 0), pitched(from, 0), (Extent){bytes, 1, 1}, direction);
}

Status copy_2d(Work *work, Place to, Place from, size_t width, size_t rows, int direction) {
    REQUIRE(!rows || ((to.array || width <= to.pitch) && (from.array || width <= from.pitch)), INVALID_PITCH);
    return copy_box(work, to, from, (Extent){width, rows, 1}, direction);
}

// The runtime's forms

static Status runtime_place(Place *place, const RuntimePlace *given) {
    REQUIRE(!given->array != !given->pitched.address, INVALID_VALUE);
    *place =
        (Place){given->pitched.address, NULL, given->position, given->pitched.pitch, given->pitched.rows};
    if (!given->array) return OK;
    Array *array;
    TRY(handle_require(&array, given->array, ARRAY, INVALID_HANDLE));
    *place = in_array(array, given->position.x * array->element, given->position.y);
    return PUT(size_t, &place->position.z, given->position.z);
}

// With an array, the runtime counts the width in its elements.
static size_t element_of(const Place *to, const Place *from) {
    return to->array ? to->array->element : from->array ? from->array->element : 1;
}

static Status copy_runtime_3d(Work *work, RuntimeCopy given) {
    Place to, from;
    TRY(runtime_place(&to, &given.to) ?: runtime_place(&from, &given.from));
    given.extent.width *= element_of(&to, &from);
    return copy_box(work, to, from, given.extent, given.direction);
}

Status copy_peer_3d(Work *work, const RuntimePeerCopy *given) {
    TRY(find_device(&(Device *){0}, given->to_device) ?: find_device(&(Device *){0}, given->from_device));
    return copy_runtime_3d(work, (RuntimeCopy){given->from, given->to, given->extent, ANY_DIRECTION});
}

static RuntimePlace as_runtime_place(const Place *place, size_t width) {
    Position at = place->position;
    if (place->array)
        return (RuntimePlace){place->array, .position = {at.x / place->array->element, at.y, at.z}};
    return (RuntimePlace){NULL, at, {place->address, place->pitch, width, place->rows}};
}

// The driver's forms

static Status driver_place(Place *place, const DriverPlace *given) {
    REQUIRE(HOST_TYPE <= given->type && given->type <= UNIFIED_TYPE, INVALID_VALUE);
    *place =
        (Place){given->type == HOST_TYPE ? given->host : given->device, NULL, {0}, given->pitch, given->rows};
    if (given->type == ARRAY_TYPE) {
        Array *array;
        TRY(handle_require(&array, given->array, ARRAY, INVALID_HANDLE));
        *place = in_array(array, 0, 0);
    }
    return PUT(Position, &place->position, given->position);
}

Status copy_3d(Work *work, const void *given, bool driver) {
    if (!driver) return copy_runtime_3d(work, *(const RuntimeCopy *)given);
    const DriverCopy *copy = given;
    Place to, from;
    TRY(driver_place(&to, &copy->to) ?: driver_place(&from, &copy->from));
    return copy_box(work, to, from, copy->extent, ANY_DIRECTION);
}

static DriverPlace deepened(const DriverPlace2d *flat) {
    return (DriverPlace){{flat->x, flat->y, 0}, 0,    flat->type,  flat->host, flat->device,
                         flat->array,           NULL, flat->pitch, 0};
}

Status copy_driver_2d(Work *work, const DriverCopy2d *flat) {
    return copy_3d(
        work, &(DriverCopy){deepened(&flat->from), deepened(&flat->to), {flat->width, flat->rows, 1}}, true);
}

static DriverPlace as_driver_place(const Place *place) {
    MemoryKind kind = allocation_at(place->address).kind;
    DriverPlace result = {place->position, .array = place->array, .pitch = place->pitch, .rows = place->rows};
    result.type = place->array ? ARRAY_TYPE : !kind || is_host_memory(kind) ? HOST_TYPE : DEVICE_TYPE;
    if (!place->array) *(result.type == HOST_TYPE ? &result.host : &result.device) = place->address;
    return result;
}

// A node's copy, as the API describes one.
Status copy_parameters(void *result, const Copy *copy, bool driver) {
    Extent extent = copy->extent;
    if (driver)
        return PUT(DriverCopy, result,
                   (DriverCopy){as_driver_place(&copy->from), as_driver_place(&copy->to), extent});
    extent.width /= element_of(&copy->to, &copy->from);
    RuntimePlace from = as_runtime_place(&copy->from, extent.width),
                 to = as_runtime_place(&copy->to, extent.width);
    return PUT(RuntimeCopy, result, (RuntimeCopy){from, to, extent, copy->direction});
}

// Forms that are several copies

static size_t rest_of_row(const Place *place) {
    return place->array ? place->array->extent.width * place->array->element - place->position.x : SIZE_MAX;
}

static void advance(Place *place, size_t bytes) {
    if (!place->array) place->address += bytes;
    else if (bytes < rest_of_row(place)) place->position.x += bytes;
    else place->position = (Position){0, place->position.y + 1, 0};
}

// A run of bytes, which in an array goes on from one row to the next.
Status copy_rows(Place to, Place from, size_t bytes, int direction, Stream *stream, Submit *how) {
    for (size_t piece; bytes; bytes -= piece, advance(&to, piece), advance(&from, piece)) {
        Work work;
        piece = LEAST(bytes, LEAST(rest_of_row(&to), rest_of_row(&from)));
        REQUIRE(piece, INVALID_VALUE);
        TRY(copy_box(&work, to, from, (Extent){piece, 1, 1}, direction) ?: how(stream, &work));
    }
    return OK;
}

Status copy_batch(void **tos, void **froms, const size_t *sizes, size_t count, size_t *failed,
                  Stream *stream) {
    REQUIRE(count && stream->queue, INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        Work work;
        TRY(PUT_IF(size_t, failed, i) ?: copy_1d(&work, tos[i], froms[i], sizes[i], ANY_DIRECTION));
        TRY(submit(stream, &work));
    }
    return PUT_IF(size_t, failed, SIZE_MAX);
}

// Doing one

// How much of a span lies before the next seam between mappings, which HIP's copies and fills cannot cross.
size_t before_seam(const char *address, size_t bytes) {
    Allocation one = allocation_at(address);
    return one.kind == MAPPED_MEMORY ? LEAST(bytes, (size_t)(one.address + one.size - address)) : bytes;
}

static Status copy_run(const Copy *copy, char *to, const char *from, size_t bytes, void *queue) {
    for (size_t piece; bytes; bytes -= piece, to += piece, from += piece) {
        piece = copy->in_pieces ? before_seam(to, before_seam(from, bytes)) : bytes;
        TRY(hip.MemcpyAsync(to, from, piece, ANY_DIRECTION, queue));
    }
    return OK;
}

static Status copy_plane(const Copy *copy, char *to, const char *from, void *queue) {
    size_t width = copy->extent.width, rows = copy->extent.height;
    size_t to_pitch = copy->to.pitch, from_pitch = copy->from.pitch;
    if (rows == 1 || (width == to_pitch && width == from_pitch))
        return copy_run(copy, to, from, width * rows, queue);
    size_t to_span = (rows - 1) * to_pitch + width, from_span = (rows - 1) * from_pitch + width;
    if (!copy->in_pieces ||
        (before_seam(to, to_span) == to_span && before_seam(from, from_span) == from_span))
        return hip.Memcpy2DAsync(to, to_pitch, from, from_pitch, width, rows, ANY_DIRECTION, queue);
    for (size_t row = 0; row < rows; row++)
        TRY(copy_run(copy, to + row * to_pitch, from + row * from_pitch, width, queue));
    return OK;
}

Status copy_perform(const Copy *copy, void *queue) {
    if (!copy->extent.width || !copy->extent.height) return OK;
    Place to = copy->to, from = copy->from;
    for (size_t plane = 0; plane < copy->extent.depth; plane++, to.position.z++, from.position.z++)
        TRY(copy_plane(copy, start_of(&to), start_of(&from), queue));
    return OK;
}
