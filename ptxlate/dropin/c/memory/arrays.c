// CUDA's arrays. Textures are sampled in software, so an array is pitched memory.
#include "../core/core.h"

// The driver's formats of a channel.
static const struct {
    int number, kind, bits;
} formats[] = {
    {0x01, UNSIGNED_KIND, 8}, {0x02, UNSIGNED_KIND, 16}, {0x03, UNSIGNED_KIND, 32}, {0x08, SIGNED_KIND, 8},
    {0x09, SIGNED_KIND, 16},  {0x0a, SIGNED_KIND, 32},   {0x10, FLOAT_KIND, 16},    {0x20, FLOAT_KIND, 32},
};

// Gives the driver's number for a format, and how many channels it has.
Status format_split(Format format, int *number, unsigned *channels) {
    for (*channels = 0; *channels < 4 && format.bits[*channels]; ++*channels)
        REQUIRE(format.bits[*channels] == format.bits[0], INVALID_FORMAT);
    for (unsigned i = *channels; i < 4; i++) REQUIRE(!format.bits[i], INVALID_FORMAT);
    REQUIRE(*channels != 3, INVALID_FORMAT);
    for (size_t i = 0; i < COUNT(formats); i++)
        if (formats[i].kind == format.kind && formats[i].bits == format.bits[0])
            return PUT(int, number, formats[i].number);
    return INVALID_FORMAT;
}

Status format_join(Format *format, int number, unsigned channels) {
    REQUIRE(channels == 1 || channels == 2 || channels == 4, INVALID_VALUE);
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (formats[i].number != number) continue;
        *format = (Format){.kind = formats[i].kind};
        while (channels--) format->bits[channels] = formats[i].bits;
        return OK;
    }
    return INVALID_VALUE;
}

Status format_element(size_t *bytes, Format format) {
    unsigned channels;
    return format_split(format, &(int){0}, &channels) ?: PUT(size_t, bytes, channels *format.bits[0] / 8);
}

static bool is_whole(Extent extent, unsigned flags) {
    if (!(flags & CUBE_MAP)) return flags & LAYERED ? extent.depth : extent.height || !extent.depth;
    bool has_faces =
        flags & LAYERED ? extent.depth && extent.depth % CUBE_FACES == 0 : extent.depth == CUBE_FACES;
    return has_faces && extent.width == extent.height;
}

Status array_create(Array **result, Format format, Extent extent, unsigned flags) {
    Array array = {.extent = extent, .format = format, .flags = flags, .context = current()};
    size_t bytes;
    TRY(format_element(&array.element, format));
    REQUIRE(!(flags & ~(LAYERED | FOR_SURFACES | CUBE_MAP | FOR_GATHERING)) && is_whole(extent, flags),
            INVALID_VALUE);
    REQUIRE(extent.width - 1 < MOST_WIDTH && extent.height <= MOST_HEIGHT && extent.depth <= MOST_DEPTH,
            INVALID_VALUE);
    TRY(box_size(&array.pitch, &bytes,
                 (Extent){extent.width * array.element, extent.height ?: 1, extent.depth ?: 1}));
    TRY(allocate_ours(&array.address, bytes, DEVICE_MEMORY, 0));
    return PUT(Array *, result, handle_add(ARRAY, COPY_OF(array)));
}

Status array_create_3d(Array **result, const DriverArray *shape) {
    Format format;
    return format_join(&format, shape->format, shape->channels)
               ?: array_create(result, format, shape->extent, shape->flags);
}

Status array_create_2d(Array **result, const DriverArray2d *flat) {
    return array_create_3d(result,
                           &(DriverArray){{flat->width, flat->height, 0}, flat->format, flat->channels, 0});
}

Status array_destroy(void *handle) {
    Array *array;
    TRY(handle_require(&array, handle, ARRAY, INVALID_HANDLE));
    handle_set(array, ARRAY, NULL);
    free_ours(array->address);
    free(array);
    return OK;
}

void array_drop(void *array, void *context) {
    if (((Array *)array)->context == context) array_destroy(array);
}

Status array_describe(Format *format, Extent *extent, unsigned *flags, const Array *array) {
    return PUT_IF(Format, format, array->format) ?: PUT_IF(Extent, extent, array->extent) ?: PUT_IF(unsigned, flags, array->flags);
}

Status array_describe_3d(DriverArray *shape, const Array *array) {
    *shape = (DriverArray){array->extent, .flags = array->flags};
    return format_split(array->format, &shape->format, &shape->channels);
}

Status array_describe_2d(DriverArray2d *flat, const Array *array) {
    REQUIRE(!array->extent.depth, INVALID_VALUE);
    *flat = (DriverArray2d){array->extent.width, .height = array->extent.height};
    return format_split(array->format, &flat->format, &flat->channels);
}
