// Calls into a Python process that serves this library: the translator, or the emulator.
// The other end is ptxlate/dropin/remote.py. It reads and writes our memory, so an argument may be a pointer.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *data;  // from malloc, with a NUL after its end
    size_t size;
} Blob;

// Each library that links remote.c defines this.
extern const struct Server {
    const char *module;  // has a `main`
    const char *title;   // for messages
    bool stateless;      // so that a new process can take the place of one that died
} server;

enum { REMOTE_LOST = 999 };  // "unknown error" in CUDA and in HIP

#define WORD(value) ((uint64_t)(uintptr_t)(value))
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

// Starts the process, so that it is ready by the first call.
void remote_start(void);
// Returns the function's status. `reply` may be null, and `file` is a descriptor to pass along, or -1.
int remote_call(const char *function, const uint64_t *words, size_t count, int file, Blob *reply);
