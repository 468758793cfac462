// Defines a function that hands its name, its parameters' names and their values to server.py.
#include <stdint.h>

int standin_forward(const char* function, const char* names, const intptr_t* values);

#define FORWARD(result, name, parameters, ...) \
    result name parameters { return standin_forward(#name, #__VA_ARGS__, (intptr_t[]){0, __VA_ARGS__} + 1); }
