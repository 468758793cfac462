// nvcc links CUDA's runtime statically unless told otherwise, and that reaches the driver through private
// tables. But an object that has not been stripped still names the runtime's functions. Before any of its
// code runs, each gets a jump to ours.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader.h"

enum { PAGE = 4096, SLOT = 16 };  // the runtime's functions start at multiples of SLOT

// No library can be loaded at this point, so the jump leads to `first_call` until it is first taken.
typedef struct {
    void *target;
    const char *name, *soname;
} Jump;

static const char *const names[] = {
// sorted
#include "runtime_names.h"
};

__attribute__((used)) static void *resolve(Jump *jump) {
    void *library = dlmopen(LM_ID_BASE, library_path(jump->soname), RTLD_NOW);
    void *function = library ? dlsym(library, jump->name) : NULL;
    if (!function)
        dprintf(STDERR_FILENO, "ptxlate: cannot redirect %s: %s\n", jump->name, dlerror()), _exit(127);
    __atomic_store_n(&jump->target, function, __ATOMIC_RELEASE);
    return function;
}

// r11 holds the Jump. No function of the runtime takes an argument in a vector register.
__attribute__((naked)) static void first_call(void) {
    __asm__(
        "push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %r11;"
        "mov %r11, %rdi; call resolve;"
        "pop %r11; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi; jmp *%rax");
}

static bool patch(unsigned char *function, const char *name, const char *soname) {
    unsigned char code[] = {0x49, 0xbb, [10] = 0x41, 0xff, 0x23};  // movabs $jump, %r11; jmp *(%r11)
    unsigned char *page = function - (uintptr_t)function % PAGE;
    size_t span = function + sizeof code - page;
    Jump *jump = malloc(sizeof *jump);
    if (!jump || mprotect(page, span, PROT_READ | PROT_WRITE)) return free(jump), false;
    *jump = (Jump){first_call, name, soname};
    memcpy(code + 2, &jump, sizeof jump);
    memcpy(function, code, sizeof code);
    return !mprotect(page, span, PROT_READ | PROT_EXEC);
}

typedef struct {
    const ElfW(Sym) * first, *end;
    const char *strings;
} Symbols;

static Symbols symbols_in(const char *file, size_t size) {
    const ElfW(Ehdr) *header = (const void *)file;
    if (size < sizeof *header || header->e_shoff > size ||
        header->e_shnum * sizeof(ElfW(Shdr)) > size - header->e_shoff)
        return (Symbols){0};
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum) continue;
        const ElfW(Shdr) *strings = &sections[table->sh_link];
        if (table->sh_offset + table->sh_size > size || strings->sh_offset + strings->sh_size > size) break;
        // The quick answer for nearly every object, however many symbols it has.
        if (!memmem(file + strings->sh_offset, strings->sh_size, "__cudaInitModule",
                    sizeof "__cudaInitModule"))
            break;
        const ElfW(Sym) *first = (const void *)(file + table->sh_offset);
        return (Symbols){first, first + table->sh_size / sizeof *first, file + strings->sh_offset};
    }
    return (Symbols){0};
}

static bool is_function(const ElfW(Sym) * symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

static bool defines(Symbols symbols, const char *name) {
    for (const ElfW(Sym) *symbol = symbols.first; symbol < symbols.end; symbol++)
        if (is_function(symbol) && !strcmp(symbols.strings + symbol->st_name, name)) return true;
    return false;
}

static int compare(const void *name, const void *entry) { return strcmp(name, *(const char *const *)entry); }

static void redirect(Symbols symbols, uintptr_t base, const char *path) {
    if (!defines(symbols, "__cudaInitModule") || !defines(symbols, "cudaMalloc")) return;
    bool is_12 = defines(symbols, "cudaGetDeviceProperties_v2");
    if (!is_12 && defines(symbols, "cudaThreadExit")) {
        dprintf(STDERR_FILENO,
                "ptxlate: %s holds the runtime of CUDA 11 or older; ptxlate has those of 12 and 13\n", path);
        return;
    }
    for (const ElfW(Sym) *symbol = symbols.first; symbol < symbols.end; symbol++) {
        const char *const *name = bsearch(symbols.strings + symbol->st_name, names,
                                          sizeof names / sizeof *names, sizeof *names, compare);
        if (!name || !is_function(symbol) || (symbol->st_size < SLOT && symbol->st_value % SLOT)) continue;
        if (!patch((unsigned char *)base + symbol->st_value, *name,
                   is_12 ? "libcudart.so.12" : "libcudart.so.13")) {
            dprintf(STDERR_FILENO,
                    "ptxlate: cannot redirect the static CUDA runtime in %s: %m. Build it with `-cudart "
                    "shared`.\n",
                    path);
            return;
        }
    }
}

void redirect_static_runtime(const struct link_map *object) {
    const char *path = *object->l_name ? object->l_name : "/proc/self/exe";
    struct stat about;
    int file = strchr(path, '/') ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return;
    char *contents =
        fstat(file, &about) ? MAP_FAILED : mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (contents == MAP_FAILED) return;
    redirect(symbols_in(contents, about.st_size), object->l_addr, path);
    munmap(contents, about.st_size);
}
