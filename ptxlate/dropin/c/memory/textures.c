// Texture and surface objects. A handle is the address of a descriptor on the device, which the helper
// writes.
#include "../core/core.h"

enum { ARRAY_RESOURCE, MIPMAPPED_RESOURCE, LINEAR_RESOURCE, PITCHED_RESOURCE };
enum { READ_AS_INTEGER = 1, NORMALISED_PLACES = 2, SRGB = 0x10, EXACT_MIPMAPS = 0x20, SEAMLESS = 0x40 };
enum { LAST_ADDRESS_MODE = 3 };

// The texels of any resource, in the form of an array.
static Status find_texels(Array *texels, const Resource *resource) {
    REQUIRE((unsigned)resource->type <= PITCHED_RESOURCE, INVALID_VALUE);
    REQUIRE(resource->type != MIPMAPPED_RESOURCE, lacking("a mipmapped array"));
    if (resource->type == ARRAY_RESOURCE) {
        Array *array;
        return handle_require(&array, resource->place, ARRAY, INVALID_HANDLE) ?: PUT(Array, texels, *array);
    }
    const int *device = current()->device->attributes;
    size_t element, width = resource->width, pitch = resource->pitch;
    TRY(format_element(&element, resource->format));
    REQUIRE(resource->place && WORD(resource->place) % device[TEXTURE_ALIGNMENT] == 0, INVALID_VALUE);
    if (resource->type == LINEAR_RESOURCE) {
        REQUIRE(width / element <= (size_t)device[TEXTURE_LINEAR_WIDTH], INVALID_VALUE);
        return PUT(
            Array, texels,
            (Array){resource->place, width, element, {width / element, 0, 0}, .format = resource->format});
    }
    REQUIRE(width - 1 < MOST_WIDTH && resource->height - 1 < MOST_HEIGHT, INVALID_VALUE);
    REQUIRE(width * element <= pitch && pitch <= INT32_MAX && pitch % device[TEXTURE_PITCH_ALIGNMENT] == 0,
            INVALID_VALUE);
    return PUT(
        Array, texels,
        (Array){resource->place, pitch, element, {width, resource->height, 0}, .format = resource->format});
}

// A view reads the elements in another format of the same size, or takes only some of the layers.
static Status apply_view(Array *texels, const View *view) {
    static const int formats[] = {0x01, 0x08, 0x02, 0x09,
                                  0x03, 0x0a, 0x10, 0x20};  // each with 1, 2 and 4 channels
    size_t element, faces = texels->flags & CUBE_MAP ? CUBE_FACES : 1;
    REQUIRE(view->format <= 3 * COUNT(formats), lacking("a compressed texture"));
    if (view->format)
        TRY(format_join(&texels->format, formats[(view->format - 1) / 3], 1 << (view->format - 1) % 3));
    TRY(format_element(&element, texels->format));
    REQUIRE(element == texels->element && view->extent.width == texels->extent.width && !view->last_level,
            INVALID_VALUE);
    if (!(texels->flags & LAYERED)) return OK;
    REQUIRE(view->first_layer <= view->last_layer && view->last_layer < texels->extent.depth / faces,
            INVALID_VALUE);
    texels->address += view->first_layer * faces * (texels->extent.height ?: 1) * texels->pitch;
    texels->extent.depth = (view->last_layer - view->first_layer + 1) * faces;
    return OK;
}

// Without `sampling` it is a surface.
static Status create(void **handle, const Resource *resource, const Array *texels, const Sampling *sampling) {
    Blob descriptor;
    TRY(helper_call("texture", WORDS(WORD(texels), resource->type, WORD(sampling)), &descriptor, NULL));
    Texture texture = {current(), .resource = *resource, .kind = texels->format.kind};
    if (sampling) texture.sampling = *sampling;
    Status status = allocate_ours(&texture.descriptor, descriptor.size, DEVICE_MEMORY, 0)
                        ?: context_write(current(), texture.descriptor, descriptor.data, descriptor.size);
    free(descriptor.data);
    TRY(status);
    handle_set(texture.descriptor, TEXTURE, COPY_OF(texture));
    return PUT(void *, handle, texture.descriptor);
}

static Status read_resource(Resource *resource, const void *given, bool driver) {
    if (!driver) return PUT(Resource, resource, *(const Resource *)given);
    const DriverResource *from = given;
    *resource = (Resource){from->type, from->place, .width = from->width, from->height, from->pitch};
    return from->type < LINEAR_RESOURCE ? OK : format_join(&resource->format, from->format, from->channels);
}

static bool can_normalise(Format format) { return format.kind != FLOAT_KIND && format.bits[0] <= 16; }

static Sampling from_driver(const DriverSampling *given, Format format) {
    return (Sampling){
        .filtering = given->filtering,
        .normalised_values = !(given->flags & READ_AS_INTEGER) && can_normalise(format),
        .srgb = !!(given->flags & SRGB),
        .border = given->border,
        .normalised_places = !!(given->flags & NORMALISED_PLACES),
        .mipmapping = given->mipmapping,
        .exact_mipmaps = !!(given->flags & EXACT_MIPMAPS),
        .seamless = !!(given->flags & SEAMLESS),
    };
}

static Status check_sampling(const Sampling *sampling, const Array *texels) {
    const Filtering *filtering = &sampling->filtering;
    bool gives_floats = texels->format.kind == FLOAT_KIND || sampling->normalised_values;
    for (size_t axis = 0; axis < COUNT(filtering->address_modes); axis++)
        REQUIRE(filtering->address_modes[axis] <= LAST_ADDRESS_MODE, INVALID_VALUE);
    REQUIRE(filtering->linear <= 1 && sampling->normalised_values <= 1, INVALID_VALUE);
    REQUIRE(!sampling->normalised_values || can_normalise(texels->format), INVALID_NORMALISING);
    REQUIRE(!filtering->linear || gives_floats, INVALID_FILTER);
    REQUIRE(!sampling->srgb, lacking("a texture in sRGB"));
    return sampling->seamless && texels->flags & CUBE_MAP ? lacking("a seamless cube map") : OK;
}

Status texture_create(void **handle, const void *given, const void *given_sampling, const View *view,
                      bool driver) {
    Resource resource;
    Array texels;
    REQUIRE(given_sampling, INVALID_HANDLE);
    TRY(read_resource(&resource, given, driver) ?: find_texels(&texels, &resource));
    if (view) TRY(resource.type == ARRAY_RESOURCE ? apply_view(&texels, view) : INVALID_VALUE);
    Sampling sampling =
        driver ? from_driver(given_sampling, texels.format) : *(const Sampling *)given_sampling;
    return check_sampling(&sampling, &texels) ?: create(handle, &resource, &texels, &sampling);
}

Status surface_create(void **handle, const void *given, bool driver) {
    Resource resource;
    Array texels;
    TRY(read_resource(&resource, given, driver));
    REQUIRE(resource.type == ARRAY_RESOURCE, INVALID_VALUE);
    return find_texels(&texels, &resource) ?: create(handle, &resource, &texels, NULL);
}

// Freeing the descriptor waits for the kernels that may be reading it.
Status texture_destroy(void *handle) {
    Texture *texture;
    if (!handle) return OK;
    TRY(handle_require(&texture, handle, TEXTURE, INVALID_VALUE));
    handle_set(handle, TEXTURE, NULL);
    free_ours(handle);
    free(texture);
    return OK;
}

void texture_drop(void *object, void *context) {
    Texture *texture = object;
    if (texture->context == context) texture_destroy(texture->descriptor);
}

Status texture_resource(void *result, const Texture *texture, bool driver) {
    const Resource *from = &texture->resource;
    if (!driver) return PUT(Resource, result, *from);
    DriverResource *to = result;
    *to = (DriverResource){from->type, from->place, .width = from->width, from->height, from->pitch};
    return from->type < LINEAR_RESOURCE ? OK : format_split(from->format, &to->format, &to->channels);
}

Status texture_sampling(void *result, const Texture *texture, bool driver) {
    const Sampling *from = &texture->sampling;
    if (!driver) return PUT(Sampling, result, *from);
    bool as_integer = texture->kind != FLOAT_KIND && !from->normalised_values;
    unsigned flags = as_integer * READ_AS_INTEGER | !!from->normalised_places * NORMALISED_PLACES |
                     !!from->exact_mipmaps * EXACT_MIPMAPS | !!from->seamless * SEAMLESS;
    return PUT(DriverSampling, result,
               (DriverSampling){from->filtering, flags, from->mipmapping, from->border});
}
