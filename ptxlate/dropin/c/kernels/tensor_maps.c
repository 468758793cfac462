// Tensor maps. A program may encode one for each launch, so this is not left to the helper.
#include "../core/core.h"

enum { MOST_RANK = 5, UNIT = 16, MOST_BOX = 256, MOST_STEP = 8, FIRST_FLOAT_TYPE = 6, WIDEST_SWIZZLE = 3 };

// As ptxlate/tensor_maps.py lays it out.
typedef struct {
    void *address;
    uint64_t zero, strides[MOST_RANK - 1];
    uint32_t sizes[MOST_RANK], box[MOST_RANK], steps[MOST_RANK], rank, type, interleave, swizzle, fill;
} TensorMap;
_Static_assert(sizeof(TensorMap) == 128, "it must fit");

Status tensor_map_move(void *map, void *address) {
    REQUIRE(WORD(map) % 64 == 0 && address && WORD(address) % UNIT == 0, INVALID_VALUE);
    return PUT(void *, &((TensorMap *)map)->address, address);
}

Status tensor_map_encode(void *result, unsigned type, unsigned rank, void *address, const uint64_t *sizes,
                         const uint64_t *strides, const uint32_t *box, const uint32_t *steps,
                         unsigned interleave, unsigned swizzle, unsigned fill) {
    static const unsigned char element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    REQUIRE(type < COUNT(element_bytes), lacking("a tensor map of packed 4-bit or 6-bit elements"));
    REQUIRE(!interleave, lacking("an interleaved tensor map"));
    REQUIRE(swizzle <= WIDEST_SWIZZLE, lacking("a tensor map that swizzles units of more than 16 bytes"));
    REQUIRE(rank - 1 < MOST_RANK && (strides || rank == 1) && fill <= (type >= FIRST_FLOAT_TYPE),
            INVALID_VALUE);
    TensorMap map = {.rank = rank, .type = type, .swizzle = swizzle, .fill = fill};
    for (unsigned axis = 0; axis < rank; axis++) {
        REQUIRE(sizes[axis] - 1 <= UINT32_MAX && box[axis] - 1 < MOST_BOX && steps[axis] - 1 < MOST_STEP,
                INVALID_VALUE);
        map.sizes[axis] = LEAST(sizes[axis], UINT32_MAX);
        map.box[axis] = box[axis];
        map.steps[axis] = steps[axis];
    }
    for (unsigned axis = 0; axis + 1 < rank; axis++) {
        REQUIRE(strides[axis] % UNIT == 0 && strides[axis] < 1ull << 40, INVALID_VALUE);
        map.strides[axis] = strides[axis];
    }
    unsigned row = box[0] * element_bytes[type];
    REQUIRE(row % UNIT == 0 && (!swizzle || row <= (unsigned)UNIT << swizzle), INVALID_VALUE);
    return tensor_map_move(result, address) ?: PUT(TensorMap, result, (map.address = address, map));
}
