// Starting the library, and what every call does on its way in and out.
#include <dlfcn.h>
#include <stdarg.h>

#include "core.h"

_Thread_local Thread thread;
bool tracing;

static void *hip_library;
static char hip_problem[512] = "PTXLATE_HIP is not set; start the program with `ptxlate exec`";
static _Atomic bool started, forked;
static Status start_status;

static void after_fork(void) { forked = started; }

// HIP is loaded before the program's constructors run, so that it is torn down after their destructors.
__attribute__((constructor)) static void load(void) {
    const char *path = getenv("PTXLATE_HIP");
    tracing = getenv("PTXLATE_TRACE");
    if (path && !(hip_library = dlopen(path, RTLD_LAZY | RTLD_NODELETE)))
        snprintf(hip_problem, sizeof hip_problem, "%s", dlerror());
    pthread_atfork(NULL, NULL, after_fork);
}

__attribute__((destructor)) static void unload(void) {
    if (started && !forked) handles_visit(CONTEXT, output_finish, NULL);
}

static void start(void) {
    if (!hip_library) {
        say("cannot load HIP: %s", hip_problem);
        start_status = INSUFFICIENT_DRIVER;
        return;
    }
    hip_bind(hip_library, false);
    remote_start();
    start_status = devices_open();
    started = !start_status;
}

Status initialize(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(!forked, NOT_INITIALIZED);
    pthread_once(&once, start);
    return start_status;
}

Status enter(Api api, Need need) {
    if (need == NEEDS_FREE) return OK;
    if (!started || forked) TRY(api == DRIVER_API ? NOT_INITIALIZED : initialize());
    if (need == NEEDS_INIT) return OK;
    REQUIRE(!thread.in_host_function, NOT_PERMITTED);
    Context *context = current();
    if (api != DRIVER_API && (!context || (context->primary && !context->id))) {
        TRY(device_select(runtime_device()));
        context = current();
    }
    if (!context) return need == NEEDS_OWNER ? OK : INVALID_CONTEXT;
    REQUIRE(context->id, CONTEXT_DESTROYED);
    TRY(context->failure);
    return device_use(context->device);
}

// Gives a status in the API's own terms, and remembers it as the API does.
Status leave(Api api, Status status) {
    if (!status) return OK;
    bool is_fault = status == ILLEGAL_ADDRESS || status == MISALIGNED_ADDRESS || status == ASSERTION_FAILED ||
                    status == LAUNCH_FAILED;
    if (is_fault && current()) context_fail(current(), status);
    if (status > UNKNOWN_ERROR) status = UNKNOWN_ERROR;  // HIP's own
    if (api == RUNTIME_API && status != NOT_READY) thread.last_error = status;
    return api == DRIVER_API ? driver_status(status) : api == BLAS_API ? blas_status(status) : status;
}

Status last_error(bool fetch) {
    Status status = forked ? NOT_INITIALIZED : thread.last_error;
    if (fetch) thread.last_error = OK;
    return status;
}

__attribute__((format(printf, 3, 4))) void trace(Api api, Status status, const char *call, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, call);
    vsnprintf(text, sizeof text, call, arguments);
    va_end(arguments);
    const char *result = "";
    if (api == DRIVER_API) driver_error_text(status, true, &result);
    else result = api == BLAS_API ? blas_status_text(status, true) : runtime_error_text(status, true);
    say("%s = %s", text, result ?: "?");
}

// The newest form of a driver function that `version` of CUDA has.
Status entry_point(const char *name, void **function, int version, size_t flags, int *result) {
    enum { FOUND, UNKNOWN_NAME };
    REQUIRE(flags <= (size_t)THREAD_STREAM, INVALID_VALUE);
    const EntryPoint *best = NULL;
    for (const EntryPoint *entry = entry_points; entry->name; entry++)
        if (!strcmp(entry->name, name) && entry->since <= version && (!best || entry->form > best->form))
            best = entry;
    *function = !best ? NULL : flags == (size_t)THREAD_STREAM ? best->per_thread : best->function;
    return PUT_IF(int, result, best ? FOUND : UNKNOWN_NAME);
}

// Only NVIDIA's own code asks for the driver's private tables: as a rule, a static runtime that the loader
// could not redirect.
Status refuse_private_table(void *caller) {
    static _Atomic bool said;
    Dl_info place = {0};
    dladdr(caller, &place);
    if (!atomic_exchange(&said, true))
        say("%s uses the private tables of NVIDIA's driver (cuGetExportTable), which ptxlate does not have. "
            "It probably holds CUDA's static runtime and has been stripped, so that its calls cannot be "
            "redirected. Build it with `-cudart shared`, or do not strip it.",
            place.dli_fname ?: "the program");
    return NOT_SUPPORTED;
}
