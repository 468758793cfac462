#pragma once
#include <link.h>
#include <stdbool.h>

// Our library of this name, such as "libcudart.so.13". The path lives as long as the process.
const char *library_path(const char *soname);
// Sends the calls of a static CUDA runtime in a newly mapped object to ours.
void redirect_static_runtime(const struct link_map *object);
