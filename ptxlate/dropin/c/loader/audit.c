// The dynamic loader asks this library (LD_AUDIT, see rtld-audit(7)) about every object before it loads it.
// So ours take the place of NVIDIA's however a program names those: by DT_RPATH, by dlopen of a full path,
// or as a wheel's renamed copy. A process that uses no CUDA loads nothing more.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader.h"

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))

// The first of each name serves a request that gives no version.
static const char *const sonames[] = {
    "libptxlate.so",   "libcuda.so.1",    "libcudart.so.13",   "libcudart.so.12",
    "libcublas.so.13", "libcublas.so.12", "libcublasLt.so.13", "libcublasLt.so.12",
};
static char *paths[COUNT(sonames)];

const char *library_path(const char *soname) {
    size_t i = 0;
    while (strcmp(sonames[i], soname)) i++;
    return paths[i];
}

EXPORT unsigned la_version(unsigned version) {
    Dl_info self;
    if (!dladdr(la_version, &self) || !strchr(self.dli_fname, '/')) return 0;
    int folder = strrchr(self.dli_fname, '/') - self.dli_fname;
    for (size_t i = 0; i < COUNT(sonames); i++)
        if (asprintf(&paths[i], "%.*s/%s", folder, self.dli_fname, sonames[i]) < 0) return 0;
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// Whether `file` is STEM[-HASH].so[.VERSION[.MORE]] for this soname.
static bool stands_for(const char *file, const char *soname) {
    size_t stem = strcspn(soname, ".");
    if (strncmp(file, soname, stem)) return false;
    file += stem, soname += stem;
    if (*file == '-') file += 1 + strspn(file + 1, "0123456789abcdef");
    size_t length = strlen(soname);
    return !strcmp(file, ".so") || (!strncmp(file, soname, length) && (!file[length] || file[length] == '.'));
}

EXPORT char *la_objsearch(const char *name, uintptr_t *, unsigned stage) {
    const char *slash = strrchr(name, '/'), *file = slash ? slash + 1 : name;
    // The loader has to learn a renamed copy's name, for the symbol versions that are asked of it. It does
    // if we answer only once it is searching folders.
    if (stage == LA_SER_ORIG && !slash && strchr(file, '-')) return (char *)name;
    for (size_t i = 0; i < COUNT(sonames); i++)
        if (stands_for(file, sonames[i])) return paths[i];
    return (char *)name;
}

EXPORT unsigned la_objopen(struct link_map *object, Lmid_t, uintptr_t *) {
    redirect_static_runtime(object);
    return 0;
}
