// A kernel is built for each of the first few blocks that it is launched with, and once more for all others.
// Finding a build takes no lock; making one holds up only those who want the same kernel built.
#include "../core/core.h"

enum { SPECIALISED_BLOCKS = 4, LONGEST_WHOLE_GRID = UINT32_MAX / MOST_THREADS };
static List loaded;

uint64_t volume(Dim3 size) { return (uint64_t)size.x * size.y * size.z; }

bool same_dim3(Dim3 a, Dim3 b) { return a.x == b.x && a.y == b.y && a.z == b.z; }

static Build *build_known(Kernel *kernel, const Variant *variant, int *specialised) {
    uint64_t context = current()->id;
    *specialised = 0;
    for (Build *build = kernel->builds; build; build = build->next) {
        if (build->context != context) continue;
        if (!memcmp(&build->variant, variant, sizeof *variant)) return build;
        *specialised += build->variant.block.x != 0;
    }
    return NULL;
}

static Status translate(Build *build) {
    Kernel *kernel = build->kernel;
    Module *module = kernel->module;
    Blob wants, code = {0};
    char **addresses;
    bool prints = false;
    struct {  // as helper/requests.py reads it
        uint64_t module;
        const void *image, *name, *arch;
        Variant variant;
    } order = {module->id, module->image, kernel->name, current()->device->arch, build->variant};
    TRY(helper_call("translate", WORDS(WORD(&order)), &wants, NULL));
    Status status = variables_place(&addresses, &prints, module, wants);
    status = status ?: helper_call("link", WORDS(WORD(&order), WORD(addresses)), &code, NULL);
    free(addresses);
    free(wants.data);
    TRY(status);
    build->recipe = (Recipe *)code.data;  // HIP goes on reading the code object
    build->output = prints ? &current()->output : NULL;
    if (build->recipe->overflow_slot_bytes) TRY(overflow_prepare(current(), build->recipe));
    TRY(hip.ModuleLoadData(&build->module, code.data + build->recipe->code_offset));
    return hip.ModuleGetFunction(&build->function, build->module, kernel->name);
}

static void unload(Build *build) {
    if (build->module) hip.ModuleUnload(build->module);
    build->module = build->function = NULL;
}

static void build_free(Build *build) {
    unload(build);
    free(build->recipe);
    free(build);
}

static Status build_make(Build **result, Kernel *kernel, Variant variant) {
    HOLD(&kernel->building);
    if ((*result = build_known(kernel, &variant, &(int){0}))) return OK;
    TRY(kernel->failure);  // whose message is not repeated
    Build *build = NEW(Build, kernel, current()->id, variant, .next = kernel->builds);
    Status status = translate(build);
    if (status == INVALID_PTX || status == NO_PTX) kernel->failure = status;
    if (status) return build_free(build), status;
    *result = kernel->builds = build;
    {
        HOLD(&books);
        list_add(&loaded, build);
    }
    return OK;
}

static Status build_of(Build **result, Kernel *kernel, Variant variant) {
    return (*result = build_known(kernel, &variant, &(int){0})) ? OK : build_make(result, kernel, variant);
}

Status build_for_any_block(Build **result, Kernel *kernel) { return build_of(result, kernel, (Variant){0}); }

static Status build_for_block(Build **result, Kernel *kernel, Variant variant, bool prefer_general) {
    int specialised;
    if (!prefer_general) {
        if ((*result = build_known(kernel, &variant, &specialised))) return OK;
        if (specialised < SPECIALISED_BLOCKS || variant.cluster.x) return build_make(result, kernel, variant);
    }
    TRY(build_of(result, kernel, (Variant){.big_shared = variant.big_shared, .split = variant.split}));
    // Knowing the block may let two warps share a wave after all, and so lift the limit on threads.
    const Recipe *recipe = (*result)->recipe;
    bool may_pack = recipe->spread && volume(variant.block) > recipe->most_threads;
    return may_pack || variant.cluster.x || volume(recipe->cluster) > 1 ? build_of(result, kernel, variant)
                                                                        : OK;
}

Status build_for(Build **result, Kernel *kernel, Shape shape) {
    size_t room = current()->device->attributes[SHARED_OPT_IN];
    Variant variant = {shape.block, shape.cluster, shape.shared > room, shape.grid.x > LONGEST_WHOLE_GRID};
    // A cooperative grid's size comes from the occupancy, which is that of the build for any block.
    TRY(build_for_block(result, kernel, variant, shape.cooperative));
    const Recipe *recipe = (*result)->recipe;
    if (recipe->overflow_slot_bytes || recipe->shared_bytes + as_dispatched(recipe, shape).shared <= room)
        return OK;
    variant.big_shared = true;
    return build_for_block(result, kernel, variant, shape.cooperative);
}

// The context is idle, and the caller holds `books`. The records stay, since other threads may be searching.
void builds_unload(Context *context) {
    for (size_t at = loaded.count; at--;) {
        if (((Build *)loaded.items[at])->context != context->id) continue;
        unload(loaded.items[at]);
        list_cut(&loaded, at);
    }
}

void builds_free(Kernel *kernel) {
    for (int i = 0; kernel->builds && i < device_count; i++)  // HIP would unload a kernel that is running
        if (!device_use(&devices[i])) hip.DeviceSynchronize();
    HOLD(&books);
    for (Build *build = kernel->builds, *next; build; build = next) {
        next = build->next;
        list_remove(&loaded, build);
        build_free(build);
    }
}
