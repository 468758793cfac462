// Shows what kernels write with `printf` and `assert`. ptx/builtins.ptx describes the records.
#include "core.h"

enum { CAPACITY = 8 << 20, FIRST_RECORD = 8, REWIND_AFTER = 1 << 20 };
enum { PRINTED = 1, ASSERTED = 2, COHERENT_HOST_MEMORY = 0x40000002 };

typedef struct {
    _Atomic uint32_t size, kind;
} Header;

static Status shared_with_kernels(void *pointer, size_t bytes) {
    return allocate_ours(pointer, bytes, PINNED_MEMORY, COHERENT_HOST_MEMORY);
}

// Fills in the variable by which a module's code finds the records.
Status output_describe(Context *context, void *variable) {
    Output *output = &context->output;
    HOLD(&output->showing);
    if (!output->records) {
        char *records;
        TRY(allocate_ours(&output->counter, sizeof(uint64_t), DEVICE_MEMORY, 0));
        TRY(context_write(context, output->counter, NULL, sizeof(uint64_t)));
        TRY(shared_with_kernels(&records, CAPACITY));
        output->records = memset(records, 0, CAPACITY);
    }
    uint64_t description[] = {WORD(output->records), CAPACITY, WORD(output->counter)};
    return context_write(context, variable, description, sizeof description);
}

// The word that a kernel sets in place of a trap, which would make HIP end the process.
Status output_trap_word(Context *context, char **address) {
    HOLD(&context->output.showing);
    if (!context->output.trapped) {
        TRY(shared_with_kernels(address, sizeof(unsigned)));
        context->output.trapped = memset(*address, 0, sizeof(unsigned));
    }
    return PUT(void *, address, (void *)context->output.trapped);
}

static void show(const char *records, size_t bytes, int kind, FILE *file) {
    Blob text;
    if (!remote_call("format_output", WORDS(WORD(records), bytes, kind), -1, &text)) {
        fwrite(text.data, 1, text.size, file);
        fflush(file);
    }
    free(text.data);
}

// Shows the records that are whole. Kernels may be writing more meanwhile.
static Status show_new(Output *output) {
    char *start = output->records + FIRST_RECORD + output->shown, *end = start;
    unsigned kinds = 0;
    for (Header *next; end + sizeof *next <= output->records + CAPACITY && (next = (Header *)end)->kind;) {
        kinds |= next->kind;
        end += next->size;
    }
    if (kinds & PRINTED) show(start, end - start, PRINTED, stdout);
    if (kinds & ASSERTED) show(start, end - start, ASSERTED, stderr);
    output->shown += end - start;
    return kinds & ASSERTED ? ASSERTION_FAILED : OK;
}

// Starts the buffer afresh, which needs all kernels to have ended.
static Status rewind_records(Context *context) {
    Output *output = &context->output;
    pthread_rwlock_wrlock(&output->rewinding);
    hip.DeviceSynchronize();
    Status status = show_new(output);
    if (output->records[0]) say("device output was lost: over %d MiB between two waits", CAPACITY >> 20);
    memset(output->records, 0, CAPACITY);
    output->shown = 0;
    context_write(context, output->counter, NULL, sizeof(uint64_t));
    pthread_rwlock_unlock(&output->rewinding);
    return status;
}

// Returns the failure of a kernel that asserted or trapped.
Status output_show(Context *context, bool may_wait) {
    Output *output = &context->output;
    Status trapped = output->trapped && *output->trapped ? LAUNCH_FAILED : OK;
    if (!output->records) return trapped;
    HOLD(&output->showing);
    TRY(show_new(output));
    if (may_wait && (output->shown > REWIND_AFTER || *(_Atomic char *)output->records))
        TRY(rewind_records(context));
    return trapped;
}

// At exit. It has the form that handles_visit wants.
void output_finish(void *object, void *) {
    Context *context = object;
    if (context->output.records && !device_use(context->device))
        context_settle(context, hip.DeviceSynchronize());
}

// The memory has gone with the context's other allocations.
void output_reset(Output *output) {
    output->records = NULL;
    output->trapped = NULL;
    output->shown = 0;
}
