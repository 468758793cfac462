// A stand-in for libamdhip64.so. Its calls go to server.py, in the program's own Python if it has one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "forward.h"

#define HIP(...) FORWARD(hipError_t, __VA_ARGS__)
#include "hip/hip_runtime_api.h"

int (*standin_server)(const char*, const char*, const intptr_t*);  // set by server.py

static void start(void) {
    const int has_python = dlsym(RTLD_DEFAULT, "Py_InitializeEx") != NULL;
    void* python = has_python ? RTLD_DEFAULT : dlopen(getenv("STANDIN_LIBPYTHON"), RTLD_NOW | RTLD_GLOBAL);
    if (!has_python) ((void (*)(int))dlsym(python, "Py_InitializeEx"))(0);
    const int state = ((int (*)(void))dlsym(python, "PyGILState_Ensure"))();
    if (((int (*)(const char*))dlsym(python, "PyRun_SimpleString"))(getenv("STANDIN_START"))) abort();
    ((void (*)(int))dlsym(python, "PyGILState_Release"))(state);
}

int standin_forward(const char* function, const char* names, const intptr_t* values) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return standin_server(function, names, values);
}
