// A kernel is built for each of the first few blocks that it is launched with, and once more for all others.
// Finding a build takes no lock; making one holds up only those who want the same kernel built.
#include "../core/core.h"

enum { SPECIALISED_BLOCKS = 4, NO_PTX = 209 };
static List loaded;

bool same_dim3(Dim3 a, Dim3 b) { return a.x == b.x && a.y == b.y && a.z == b.z; }

static Build *build_known(Kernel *kernel, Dim3 block, int *specialised) {
    uint64_t context = current()->id;
    *specialised = 0;
    for (Build *build = kernel->builds; build; build = build->next) {
        if (build->context != context) continue;
        if (same_dim3(build->block, block)) return build;
        *specialised += build->block.x != 0;
    }
    return NULL;
}

static Status translate(Build *build) {
    Kernel *kernel = build->kernel;
    Module *module = kernel->module;
    Blob wants, code = {0};
    char **addresses;
    bool prints = false;
    uint64_t request[] = {
        module->id,     WORD(module->image), WORD(kernel->name), WORD(current()->device->arch),
        build->block.x, build->block.y,      build->block.z,     0 /* the addresses */};
    TRY(helper_call("translate", request, COUNT(request) - 1, &wants, NULL));
    Status status = variables_place(&addresses, &prints, module, wants);
    request[COUNT(request) - 1] = WORD(addresses);
    status = status ?: helper_call("link", request, COUNT(request), &code, NULL);
    free(addresses);
    free(wants.data);
    TRY(status);
    build->recipe = (Recipe *)code.data;  // HIP goes on reading the code object
    build->output = prints ? &current()->output : NULL;
    TRY(hip.ModuleLoadData(&build->module, code.data + build->recipe->code_offset));
    return hip.ModuleGetFunction(&build->function, build->module, kernel->name);
}

static Status build_make(Build **result, Kernel *kernel, Dim3 block) {
    HOLD(&kernel->building);
    if ((*result = build_known(kernel, block, &(int){0}))) return OK;
    TRY(kernel->failure);
    Build *build = NEW(Build, kernel, current()->id, block, .next = kernel->builds);
    Status status = translate(build);
    if (status == INVALID_PTX || status == NO_PTX)
        kernel->failure = status;  // and its message is not repeated
    if (status) return free(build->recipe), free(build), status;
    *result = kernel->builds = build;
    {
        HOLD(&books);
        list_add(&loaded, build);
    }
    return OK;
}

Status build_for_any_block(Build **result, Kernel *kernel) {
    return (*result = build_known(kernel, (Dim3){0}, &(int){0})) ? OK : build_make(result, kernel, (Dim3){0});
}

Status build_for(Build **result, Kernel *kernel, Dim3 block) {
    int specialised;
    if ((*result = build_known(kernel, block, &specialised))) return OK;
    if (specialised < SPECIALISED_BLOCKS) return build_make(result, kernel, block);
    // Knowing the block may let two warps share a wave after all, and so lift the limit on threads.
    TRY(build_for_any_block(result, kernel));
    const Recipe *recipe = (*result)->recipe;
    return recipe->spread && block.x * block.y * block.z > recipe->most_threads
               ? build_make(result, kernel, block)
               : OK;
}

static void unload(Build *build) {
    if (build->module) hip.ModuleUnload(build->module);
    build->module = build->function = NULL;
}

// The context is idle, and the caller holds `books`. The records stay, since other threads may be searching.
void builds_unload(Context *context) {
    for (size_t at = loaded.count; at--;)
        if (((Build *)loaded.items[at])->context == context->id)
            unload(loaded.items[at]), list_cut(&loaded, at);
}

void builds_free(Kernel *kernel) {
    for (int i = 0; kernel->builds && i < device_count; i++)  // HIP would unload a kernel that is running
        if (!device_use(&devices[i])) hip.DeviceSynchronize();
    HOLD(&books);
    for (Build *build = kernel->builds, *next; build; build = next) {
        next = build->next;
        list_remove(&loaded, build);
        unload(build);
        free(build->recipe);
        free(build);
    }
}
