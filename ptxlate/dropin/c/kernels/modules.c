// Modules: those that nvcc's code registers, and those that a program loads or links.
// Only the helper process reads an image.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../core/core.h"

const struct Server server = {"ptxlate.dropin.helper.service", "the translator", true};

Module *module_register(const void *image) {
    Module *module = NEW(Module, new_id(), image, .registered = true);
    pthread_mutex_init(&module->placing, NULL);
    return handle_add(MODULE, module);
}

// Its library is being closed, or the program is ending. Destructors may yet launch its kernels, so all
// stays until another module claims the same addresses.
void module_retire(Module *module) { module->retired = true; }

static Kernel *kernel_new(Module *module, const char *name, const void *stub) {
    Kernel *kernel = NEW(Kernel, module, name, .stub = stub);
    pthread_mutex_init(&kernel->building, NULL);
    list_add(&module->kernels, kernel);
    return kernel;
}

void kernel_register(Module *module, const void *stub, const char *name) {
    Kernel *known = handle_find(stub, KERNEL);  // a template's instances in several modules share a stub
    if (!known || known->module->retired) handle_set(stub, KERNEL, kernel_new(module, name, stub));
}

Status kernel_handle(Kernel **result, Kernel *kernel) {
    return PUT(Kernel *, result, handle_add(KERNEL, kernel));
}

// The JIT's options. All but the logs and the time are about NVIDIA's code generator.

enum { WALL_TIME = 2, INFO_LOG, INFO_LOG_SIZE, ERROR_LOG, ERROR_LOG_SIZE };

static void **option(const JitOptions *options, int key) {
    for (unsigned i = 0; options && options->keys && options->values && i < options->count; i++)
        if (options->keys[i] == key) return &options->values[i];
    return NULL;
}

static void put_log(const JitOptions *options, int key, const char *text) {
    void **log = option(options, key), **size = option(options, key + 1);
    unsigned room = size ? (uintptr_t)*size : 0;
    if (!log || !*log || !room) return;
    snprintf(*log, room, "%s", text);
    *size = (void *)strlen(*log);
}

// When the helper fails, its reply is a message. That goes to standard error, and to the program's log.
Status helper_call(const char *function, const uint64_t *words, size_t count, Blob *reply,
                   const JitOptions *options) {
    Status status = remote_call(function, words, count, -1, reply);
    if (!status) return OK;
    if (reply->size) say("%s", reply->data);
    put_log(options, ERROR_LOG, reply->data ?: "");
    free(reply->data);
    return status;
}

static Status report_success(const JitOptions *options) {
    put_log(options, INFO_LOG, "");
    put_log(options, ERROR_LOG, "");
    return PUT_IF(float, option(options, WALL_TIME), 0);  // kernels are translated when they are launched
}

// Adds an input, of `bytes` or else of the size that its own format gives, to our copy of some others.
static Status gather(Blob *image, const void *input, size_t bytes, const JitOptions *options, bool linking) {
    Blob larger;
    TRY(helper_call("gather", WORDS(WORD(image->data), WORD(input), bytes, linking), &larger, options));
    free(image->data);
    return PUT(Blob, image, larger);
}

static Status gather_file(Blob *image, const char *path, const JitOptions *options, bool linking) {
    struct stat about;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(file >= 0, FILE_NOT_FOUND);
    size_t size = fstat(file, &about) ? 0 : about.st_size;
    char *data = zeroed(size + 1);
    Status status = read(file, data, size) == (ssize_t)size ? gather(image, data, size, options, linking)
                                                            : FILE_NOT_FOUND;
    close(file);
    free(data);
    return status;
}

// Takes over the image.
static Status module_open(Module **result, Blob image, const JitOptions *options) {
    Blob names;
    Module *module = module_register(image.data);
    module->registered = false;
    Status status = helper_call("validate", WORDS(module->id, WORD(image.data)), &names, options);
    if (status) return module_unload(module), status;
    for (const char *name = names.data; name < names.data + names.size; name += strlen(name) + 1)
        handle_add(KERNEL, kernel_new(module, strdup(name), NULL));
    free(names.data);
    return report_success(options) ?: PUT(Module *, result, module);
}

Status module_load(Module **result, const void *input, const JitOptions *options) {
    Blob image = {0};
    return gather(&image, input, 0, options, false) ?: module_open(result, image, options);
}

Status module_load_file(Module **result, const char *path, const JitOptions *options) {
    Blob image = {0};
    return gather_file(&image, path, options, false) ?: module_open(result, image, options);
}

Status module_unload(Module *module) {
    REQUIRE(!module->registered, NOT_PERMITTED);
    handle_set(module, MODULE, NULL);
    EACH(Kernel, kernel, &module->kernels) {
        handle_set(kernel, KERNEL, NULL);
        builds_free(kernel);
        pthread_mutex_destroy(&kernel->building);
        free((void *)kernel->name);
        free(kernel);
    }
    variables_free(module);
    list_clear(&module->kernels);
    pthread_mutex_destroy(&module->placing);
    free((void *)module->image);
    free(module);
    return OK;
}

Status module_kernel(Kernel **result, Module *module, const char *name) {
    EACH(Kernel, kernel, &module->kernels)
        if (!strcmp(kernel->name, name)) return kernel_handle(result, kernel);
    return NOT_FOUND;
}

// Linking. The result is only the inputs together: a kernel is linked when it is translated.

Status link_create(Link **result, const JitOptions *options) {
    return PUT(Link *, result, handle_add(LINK, NEW(Link, .options = *options)));
}

Status link_add(Link *link, const void *data, size_t bytes) {
    return gather(&link->image, data, bytes, &link->options, true);
}

Status link_add_file(Link *link, const char *path) {
    return gather_file(&link->image, path, &link->options, true);
}

Status link_complete(Link *link, void **image, size_t *bytes) {
    Blob names;
    REQUIRE(link->image.data, INVALID_VALUE);
    TRY(helper_call("validate", WORDS(new_id(), WORD(link->image.data)), &names, &link->options));
    free(names.data);
    return report_success(&link->options) ?: PUT_IF(void *, image, link->image.data) ?: PUT_IF(size_t, bytes, link->image.size);
}

Status link_destroy(Link *link) {
    handle_set(link, LINK, NULL);
    free(link->image.data);
    free(link);
    return OK;
}
