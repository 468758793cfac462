// A module's variables. They live outside the code objects, so that kernels built apart share one copy.
#include "../core/core.h"

// What the helper says a kernel or a variable needs: see helper/replies.py. Offsets count from its start.
enum { PLAIN, MANAGED, OUTPUT, TRAP_WORD, HEAP };
typedef struct {
    uint64_t count;
    struct Wanted {
        uint64_t kind, size, alignment, name, data, data_size, pointers, pointer_count;
    } each[];
} Wants;
typedef struct {
    uint64_t offset, target, addend;
} Pointer;

typedef struct {
    char *name;
    Context *context;  // null for a managed one, which all share
    uint64_t started;
    char *address, *allocation;  // no allocation if this is another name for one
    size_t size;
} Variable;

static bool is_alive(const Variable *variable) {
    return !variable->context || variable->context->id == variable->started;
}

static Variable *placed(Module *module, const char *name) {
    EACH(Variable, one, &module->variables)
        if ((!one->context || one->started == current()->id) && !strcmp(one->name, name)) return one;
    return NULL;
}

static Status place(Variable **result, Module *module, const struct Wanted *wanted, const char *name) {
    enum { GIVEN_ALIGNMENT = 256, ATTACH_GLOBAL = 1 };
    bool managed = wanted->kind == MANAGED;
    size_t room = (wanted->size ?: 1) + (wanted->alignment > GIVEN_ALIGNMENT ? wanted->alignment : 0);
    char *allocation;
    TRY(allocate_ours(&allocation, room, managed ? MANAGED_MEMORY : DEVICE_MEMORY,
                      managed ? ATTACH_GLOBAL : 0));
    if (managed) {
        HOLD(&books);
        allocation_in(allocation, 1)->context = NULL;
    }
    char *address = (char *)ROUND_UP((uintptr_t)allocation, wanted->alignment);
    *result = NEW(Variable, strdup(name), managed ? NULL : current(), current()->id, address, allocation,
                  wanted->size);
    list_add(&module->variables, *result);
    return context_write(current(), allocation, NULL, room);
}

static Status initialise(const struct Wanted *wanted, char *reply, char *address, char **addresses) {
    if (wanted->kind == OUTPUT) return output_describe(current(), address);
    const Pointer *pointers = (Pointer *)(reply + wanted->pointers);
    for (size_t i = 0; i < wanted->pointer_count; i++)
        memcpy(reply + wanted->data + pointers[i].offset,
               &(char *){addresses[pointers[i].target] + pointers[i].addend}, sizeof(char *));
    return context_write(current(), address, reply + wanted->data, wanted->data_size);
}

static Status place_all(Module *module, char *reply, char **addresses, bool *new, bool *prints) {
    const Wants *wants = (Wants *)reply;
    HOLD(&module->placing);
    for (size_t i = 0; i < wants->count; i++) {
        const struct Wanted *wanted = &wants->each[i];
        *prints |= wanted->kind == OUTPUT;
        if (wanted->kind == TRAP_WORD) TRY(output_trap_word(current(), &addresses[i]));
        if (wanted->kind == HEAP) TRY(context_heap(current(), wanted->size, &addresses[i]));
        if (addresses[i]) continue;  // it is the context's
        Variable *variable = placed(module, reply + wanted->name);
        if ((new[i] = !variable)) TRY(place(&variable, module, wanted, reply + wanted->name));
        addresses[i] = variable->address;
    }
    for (size_t i = 0; i < wants->count; i++)  // only now, since they may point at each other
        if (new[i]) TRY(initialise(&wants->each[i], reply, addresses[i], addresses));
    return OK;
}

// Gives the current context the variables that the helper's reply asks for. The caller frees `addresses`.
Status variables_place(char ***addresses, bool *prints, Module *module, Blob reply) {
    size_t count = ((Wants *)reply.data)->count;
    *addresses = zeroed(count * (sizeof(char *) + sizeof(bool)));
    return place_all(module, reply.data, *addresses, (bool *)(*addresses + count), prints);
}

static bool describe(void **address, size_t *bytes, Module *module, const char *name) {
    HOLD(&module->placing);
    Variable *variable = placed(module, name);
    return variable && !PUT_IF(void *, address, variable->address) && !PUT_IF(size_t, bytes, variable->size);
}

Status variable_locate(void **address, size_t *bytes, Module *module, const char *name) {
    if (describe(address, bytes, module, name)) return OK;
    Blob reply;
    char **addresses;
    TRY(helper_call("variable", WORDS(module->id, WORD(module->image), WORD(name)), &reply, NULL));
    Status status = variables_place(&addresses, &(bool){0}, module, reply);
    if (!status) {  // the first one is it, perhaps under a name that linking gave it
        HOLD(&module->placing);
        Variable *first = placed(module, reply.data + ((Wants *)reply.data)->each[0].name);
        if (!placed(module, name))
            list_add(&module->variables, NEW(Variable, strdup(name), first->context, first->started,
                                             first->address, NULL, first->size));
    }
    free(addresses);
    free(reply.data);
    return status ?: (describe(address, bytes, module, name) ? OK : NOT_FOUND);
}

void variables_free(Module *module) {
    EACH(Variable, variable, &module->variables) {
        if (variable->allocation && is_alive(variable)) free_ours(variable->allocation);
        free(variable->name);
        free(variable);
    }
    list_clear(&module->variables);
}

// The runtime's symbols: a variable is named by the address of its shadow on the host.

void symbol_register(Module *module, void *shadow, const char *name, bool managed) {
    Symbol *symbol = NEW(Symbol, module, name, managed ? shadow : NULL);
    list_add(&module->symbols, symbol);
    handle_set(shadow, SYMBOL, symbol);
}

// The host's code calls this before it first uses a managed variable, which has no shadow but itself.
Status symbols_make_managed(Module *module) {
    TRY(enter(RUNTIME_API, NEEDS_CONTEXT));
    EACH(Symbol, symbol, &module->symbols) {
        void *address;
        if (!symbol->slot) continue;
        TRY(variable_locate(&address, NULL, module, symbol->name));
        handle_set(address, SYMBOL, symbol);
        *symbol->slot = address;
    }
    return OK;
}

Status symbol_locate(void **address, size_t *bytes, Symbol *symbol) {
    Status status = variable_locate(address, bytes, symbol->module, symbol->name);
    return status == NOT_FOUND ? INVALID_SYMBOL : status;
}

static Status symbol_range(char **address, Symbol *symbol, size_t bytes, size_t offset) {
    size_t size;
    TRY(symbol_locate((void **)address, &size, symbol));
    REQUIRE(offset <= size && bytes <= size - offset, INVALID_VALUE);
    *address += offset;
    return OK;
}

Status copy_to_symbol(Work *work, Symbol *symbol, const void *from, size_t bytes, size_t offset,
                      int direction) {
    char *to;
    TRY(symbol_range(&to, symbol, bytes, offset));
    REQUIRE(direction != HOST_TO_HOST && direction != DEVICE_TO_HOST, INVALID_DIRECTION);
    return copy_1d(work, to, from, bytes, direction);
}

Status copy_from_symbol(Work *work, void *to, Symbol *symbol, size_t bytes, size_t offset, int direction) {
    char *from;
    TRY(symbol_range(&from, symbol, bytes, offset));
    REQUIRE(direction != HOST_TO_HOST && direction != HOST_TO_DEVICE, INVALID_DIRECTION);
    return copy_1d(work, to, from, bytes, direction);
}
