// The names of errors, and how the APIs' codes differ.
#include "core.h"

static const struct Error {
    Status status;
    const char *runtime_name, *driver_name, *description;
} errors[] = {
    {OK, "cudaSuccess", "CUDA_SUCCESS", "no error"},
#include "errors.h"
};

static const struct Error *error_of(Status status) {
    static const struct Error none;
    for (size_t i = 0; i < COUNT(errors); i++)
        if (errors[i].status == status) return &errors[i];
    return &none;
}

const char *runtime_error_text(Status status, bool name) {
    const struct Error *error = error_of(status);
    return !error->runtime_name ? "unrecognized error code" : name ? error->runtime_name : error->description;
}

Status driver_error_text(Status status, bool name, const char **text) {
    const struct Error *error = error_of(status);
    *text = name || !error->driver_name ? error->driver_name : error->description;
    return *text ? OK : INVALID_VALUE;
}

// The driver has fewer codes than the runtime.
Status driver_status(Status status) {
    if (status == INVALID_KERNEL) return INVALID_HANDLE;
    if (status == INVALID_SYMBOL) return NOT_FOUND;
    if (status == INSUFFICIENT_DRIVER) return NO_DEVICE;
    return error_of(status)->driver_name ? status : INVALID_VALUE;
}
