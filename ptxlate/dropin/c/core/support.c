// Messages, lists, and the table of handles.
#include <stdarg.h>

#include "core.h"

pthread_mutex_t books = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

__attribute__((format(printf, 1, 2))) void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    fputs("ptxlate: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
}

// Names something that we lack, once.
Status lacking(const char *what) {
    static List named;
    HOLD(&books);
    if (list_add_once(&named, (void *)what)) say("%s is not supported", what);
    return NOT_SUPPORTED;
}

void *resized(void *old, size_t size) {
    void *new = realloc(old, size ?: 1);
    if (!new) say("out of host memory"), abort();
    return new;
}

void *zeroed(size_t size) { return memset(resized(NULL, size), 0, size); }

uint64_t new_id(void) {
    static _Atomic uint64_t last;
    return ++last;
}

Status put_text(char *to, int room, const char *text) {
    REQUIRE(room > 0, INVALID_VALUE);
    snprintf(to, room, "%s", text);
    return OK;
}

// Lists

void list_insert(List *list, size_t at, void *item) {
    if (list->count == list->room)
        list->items = resized(list->items, (list->room = 2 * list->room + 2) * sizeof item);
    memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof item);
    list->items[at] = item;
}

void list_add(List *list, void *item) { list_insert(list, list->count, item); }

bool list_has(const List *list, const void *wanted) {
    EACH(void, item, list)
        if (item == wanted) return true;
    return false;
}

bool list_add_once(List *list, void *item) { return !list_has(list, item) && (list_add(list, item), true); }

void list_cut(List *list, size_t at) {
    memmove(list->items + at, list->items + at + 1, (--list->count - at) * sizeof *list->items);
}

bool list_remove(List *list, const void *unwanted) {
    EACH(void, item, list)
        if (item == unwanted) return list_cut(list, item_at), true;
    return false;
}

void list_clear(List *list) {
    free(list->items);
    *list = (List){0};
}

// As CUDA gives lists: only the count if `to` is null, else as many as there is room for, and then nulls.
Status list_put(const List *list, void **to, size_t *count) {
    HOLD(&books);
    for (size_t i = 0; to && i < *count; i++) to[i] = i < list->count ? list->items[i] : NULL;
    return PUT(size_t, count, to ? LEAST(*count, list->count) : list->count);
}

// Handles. Whatever a program passes is looked up here, so that a bad handle is an error and not a crash.

typedef struct Handle {
    const void *key;
    Kind kind;
    void *object;
    struct Handle *next;
} Handle;

enum { BUCKET_BITS = 14 };
static Handle *buckets[1 << BUCKET_BITS];
static pthread_rwlock_t handles_lock = PTHREAD_RWLOCK_INITIALIZER;

static Handle **slot_of(const void *key, Kind kind) {
    Handle **slot = &buckets[(uintptr_t)key * 0x9e3779b97f4a7c15u >> (64 - BUCKET_BITS)];
    while (*slot && ((*slot)->key != key || (*slot)->kind != kind)) slot = &(*slot)->next;
    return slot;
}

// Makes `key` stand for `object`, or for nothing if that is null.
void handle_set(const void *key, Kind kind, void *object) {
    pthread_rwlock_wrlock(&handles_lock);
    Handle **slot = slot_of(key, kind), *old = *slot, *next = old ? old->next : NULL;
    *slot = object ? NEW(Handle, key, kind, object, next) : next;
    pthread_rwlock_unlock(&handles_lock);
    free(old);
}

// Makes an object its own handle.
void *handle_add(Kind kind, void *object) { return handle_set(object, kind, object), object; }

void *handle_find(const void *key, Kind kind) {
    pthread_rwlock_rdlock(&handles_lock);
    Handle *handle = *slot_of(key, kind);
    void *object = handle ? handle->object : NULL;
    pthread_rwlock_unlock(&handles_lock);
    return object;
}

Status handle_require(void *result, const void *key, Kind kind, Status otherwise) {
    void *object = handle_find(key, kind);
    memcpy(result, &object, sizeof object);
    return object ? OK : otherwise;
}

// Calls `visit` for every object of a kind. It may remove the object.
void handles_visit(Kind kind, void (*visit)(void *object, void *data), void *data) {
    List found = {0};
    pthread_rwlock_rdlock(&handles_lock);
    for (size_t i = 0; i < COUNT(buckets); i++)
        for (Handle *handle = buckets[i]; handle; handle = handle->next)
            if (handle->kind == kind) list_add(&found, handle->object);
    pthread_rwlock_unlock(&handles_lock);
    EACH(void, object, &found) visit(object, data);
    list_clear(&found);
}
