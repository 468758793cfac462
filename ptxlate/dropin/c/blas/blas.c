// cuBLAS on hipBLAS, which takes the same arguments but numbers its constants otherwise.
#include <dlfcn.h>

#include "../core/core.h"

typedef uint64_t Word;

typedef struct {
    Task task;
    Routine *routine;
    bool on_device;
    Word words[MOST_ARGUMENTS];
    uint32_t kept;  // a bit for each word whose place a scalar's value has taken
    _Alignas(16) char scalars[2][16];
} Call;

static void *library;

static void load(void) {
    if ((library = dlopen(getenv("PTXLATE_HIPBLAS") ?: "libhipblas.so", RTLD_LAZY))) hip_bind(library, true);
    else say("cuBLAS needs ROCm's hipBLAS: %s", dlerror());
}

Status blas_create(Blas **result) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return library ? PUT(Blas *, result, handle_add(BLAS, zeroed(sizeof(Blas)))) : NOT_INITIALIZED;
}

Status blas_destroy(Blas *blas) {
    handle_set(blas, BLAS, NULL);
    free(blas);
    return OK;
}

static Status from_hipblas(int status) {
    static const Status statuses[] = {OK,
                                      NOT_INITIALIZED,
                                      OUT_OF_MEMORY,
                                      INVALID_VALUE,
                                      [7] = NOT_SUPPORTED,
                                      NOT_SUPPORTED,
                                      NOT_INITIALIZED,
                                      INVALID_VALUE};
    return status && ((size_t)status >= COUNT(statuses) || !statuses[status]) ? UNKNOWN_ERROR
                                                                              : statuses[status];
}

static const struct {
    int code;
    const char *name, *description;
} statuses[] = {
    {0, "CUBLAS_STATUS_SUCCESS", "success"},
    {1, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {3, "CUBLAS_STATUS_ALLOC_FAILED", "out of memory"},
    {7, "CUBLAS_STATUS_INVALID_VALUE", "invalid argument"},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH", "the device lacks a feature"},
    {11, "CUBLAS_STATUS_MAPPING_ERROR", "device memory could not be reached"},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED", "the work failed on the device"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", "internal error"},
    {15, "CUBLAS_STATUS_NOT_SUPPORTED", "operation not supported"},
    {16, "CUBLAS_STATUS_LICENSE_ERROR", "licence error"},
};

int blas_status(Status status) {
    if (status == NOT_INITIALIZED || status == NO_DEVICE || status == INSUFFICIENT_DRIVER) return 1;
    if (status == INVALID_VALUE || status == INVALID_PITCH) return 7;
    return status == OUT_OF_MEMORY ? 3 : status == NOT_SUPPORTED ? 15 : 13;
}

const char *blas_status_text(int code, bool name) {
    for (size_t i = 0; i < COUNT(statuses); i++)
        if (statuses[i].code == code) return name ? statuses[i].name : statuses[i].description;
    return "<unknown>";
}

Status blas_version_part(int *value, int version, int part) {
    REQUIRE((unsigned)part <= 2, INVALID_VALUE);
    return PUT(int, value, part == 0 ? version / 10000 : part == 1 ? version / 100 % 100 : version % 100);
}

// A copy of a matrix, or of a vector as one row.
Status blas_transfer(Work *work, int64_t m, int64_t n, int64_t element, const void *from, int64_t from_step,
                     void *to, int64_t to_step) {
    REQUIRE(m >= 0 && n >= 0 && element > 0 && from_step > 0 && to_step > 0, INVALID_VALUE);
    return copy_2d(work, pitched(to, to_step * element), pitched(from, from_step * element), m * element, n,
                   ANY_DIRECTION);
}

size_t element_size(int type) {
    static const unsigned char sizes[] = {[R_32F] = 4, [R_64F] = 8,  [R_16F] = 2, [R_8I] = 1,
                                          [C_32F] = 8, [C_64F] = 16, [R_32I] = 4, [R_16BF] = 2};
    return (size_t)type < COUNT(sizes) ? sizes[type] : 0;
}

// The type in which a product is summed. Old programs name that itself; the others name a way of computing,
// and the short cuts that it permits need not be taken.
int summing_type(int compute) {
    switch (compute) {
    case R_16F:
    case COMPUTE_16F:
    case COMPUTE_16F + 1: return R_16F;
    case R_32F:
    case C_32F:
    case COMPUTE_32F:
    case COMPUTE_32F + 1:
    case 74:
    case 75:
    case 77:
    case 78: return R_32F;
    case R_64F:
    case C_64F:
    case COMPUTE_64F:
    case COMPUTE_64F + 1:
    case 79: return R_64F;
    case R_32I:
    case COMPUTE_32I:
    case COMPUTE_32I + 1: return R_32I;
    default: return -1;
    }
}

static Status convert(Word *word, char kind) {
    enum {
        HIP_OPERATION = 111,
        HIP_UPPER = 121,
        HIP_NON_UNIT = 131,
        HIP_LEFT = 141,
        HIP_DEFAULT_ALGORITHM = 160
    };
    static const Word computes[] = {[R_16F] = 0, [R_32F] = 2, [R_64F] = 7, [R_32I] = 9};
    switch (kind) {
    case 'o': return *word > 2 ? INVALID_VALUE : PUT(Word, word, HIP_OPERATION + *word);
    case 'f': return *word > 1 ? INVALID_VALUE : PUT(Word, word, HIP_UPPER + !*word);
    case 'd': return *word > 1 ? INVALID_VALUE : PUT(Word, word, HIP_NON_UNIT + *word);
    case 's': return *word > 1 ? INVALID_VALUE : PUT(Word, word, HIP_LEFT + *word);
    case 'c': return summing_type(*word) < 0 ? NOT_SUPPORTED : PUT(Word, word, computes[summing_type(*word)]);
    case 'a': return PUT(Word, word, HIP_DEFAULT_ALGORITHM);
    default: return OK;
    }
}

static size_t scalar_size(const Routine *routine, const Word *words, size_t at) {
    const char *kinds = routine->kinds, *compute = strchr(kinds, 'c');
    int type = routine->type;
    if (kinds[at + 1] == 't') type = words[at + 1];
    if (compute) {
        int result = words[strrchr(kinds, 't') - kinds];
        type = result == C_32F || result == C_64F ? result : summing_type(words[compute - kinds]);
    }
    return kinds[at] == 'R' && type >= C_32F ? element_size(type) / 2 : element_size(type);
}

// A captured call takes the values of scalars on the host as they are now.
static Status keep_scalars(Call *call, const Word *words) {
    for (size_t at = 0, count = 0; call->routine->kinds[at]; at++) {
        char kind = call->routine->kinds[at];
        REQUIRE(kind != 'O', lacking("capturing a BLAS call whose result goes to the host"));
        if ((kind != 'S' && kind != 'R') || !words[at]) continue;
        memcpy(call->scalars[count++], (void *)words[at], scalar_size(call->routine, words, at));
        call->kept |= 1u << at;
    }
    return OK;
}

static Status call_perform(const Task *task, Stream *stream) {
    const Call *call = (const Call *)task;
    Word w[MOST_ARGUMENTS];
    for (size_t at = 0, count = 0; at < MOST_ARGUMENTS; at++)
        w[at] = call->kept >> at & 1 ? WORD(call->scalars[count++]) : call->words[at];
    HOLD(&stream->using_blas);
    if (!stream->blas)
        TRY(from_hipblas(hip.blasCreate(&stream->blas) ?: hip.blasSetStream(stream->blas, stream->queue)));
    TRY(from_hipblas(hip.blasSetPointerMode(stream->blas, call->on_device)));
    // Every parameter is an integer or a pointer, and on x86-64 a function ignores any beyond its own.
    return from_hipblas(((int (*)(void *, ...))call->routine->function)(
        stream->blas, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13],
        w[14], w[15], w[16], w[17], w[18], w[19], w[20], w[21], w[22]));
}

// In ROCm 6, the function that takes today's types has `_v2` in its name.
static Status bind(Routine *routine) {
    char name[80];
    for (int old = 1; old >= 0 && !routine->function; old--) {
        snprintf(name, sizeof name, "%s%s%s", routine->name, old ? "_v2" : "", routine->suffix);
        routine->function = dlsym(library, name);
    }
    return routine->function ? OK : lacking(routine->name);
}

Status blas_call(Routine *routine, const Blas *blas, const uint64_t *words, size_t count) {
    Call call = {{sizeof call, call_perform}, routine, .on_device = blas->on_device};
    Stream *stream;
    TRY(find_stream(&stream, blas->stream) ?: bind(routine));
    memcpy(call.words, words, count * sizeof *words);
    for (size_t at = 0; at < count; at++) TRY(convert(&call.words[at], routine->kinds[at]));
    if (stream->capture && !call.on_device) TRY(keep_scalars(&call, words));
    return submit(stream, &(Work){TASK_WORK, .task = &call.task});
}

Status blas_product(const Blas *blas, const Product *p) {
    static Routine routine = {"hipblasGemmStridedBatchedEx", "", "oo...S.t...t..S.t...ca", R_32F, NULL};
    const Operand *a = &p->a, *b = &p->b, *c = &p->c;
    REQUIRE((p->m | p->n | p->k | p->batch | a->leading | b->leading | c->leading) <= INT32_MAX,
            NOT_SUPPORTED);
    return blas_call(
        &routine, blas,
        WORDS(a->operation, b->operation, p->m, p->n, p->k, WORD(p->alpha), WORD(a->address), a->type,
              a->leading, a->stride, WORD(b->address), b->type, b->leading, b->stride, WORD(p->beta),
              WORD(c->address), c->type, c->leading, c->stride, p->batch, p->compute, 0));
}
