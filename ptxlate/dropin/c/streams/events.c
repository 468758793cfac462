// Events. What they mean during a capture is in graphs/capture.c.
#include "../core/core.h"

enum { BLOCKING = 1, UNTIMED = 2, BETWEEN_PROCESSES = 4 };
enum { EXTERNAL = 1 };  // in a capture, make a node of it

Status event_create(Event **result, unsigned flags) {
    void *event;
    REQUIRE(flags <= (BLOCKING | UNTIMED | BETWEEN_PROCESSES), INVALID_VALUE);
    REQUIRE(flags & UNTIMED || !(flags & BETWEEN_PROCESSES), INVALID_VALUE);
    TRY(hip.EventCreateWithFlags(&event, flags & ~BETWEEN_PROCESSES));
    return PUT(Event *, result, handle_add(EVENT, NEW(Event, current(), event, .flags = flags)));
}

Status event_destroy(Event *event) {
    handle_set(event, EVENT, NULL);
    Status status = hip.EventDestroy(event->event);
    list_clear(&event->last);
    free(event);
    return status;
}

void event_drop(void *event, void *context) {
    if (((Event *)event)->context == context) event_destroy(event);
}

Status event_perform(Event *event, Stream *stream) {
    TRY(hip.EventRecord(event->event, stream->queue));
    event->capture = 0;
    event->recorded = true;
    return OK;
}

Status event_record(Event *event, Stream *stream, unsigned flags) {
    REQUIRE(flags <= EXTERNAL, INVALID_VALUE);
    REQUIRE(event->context == stream->context, INVALID_HANDLE);
    REQUIRE(stream->capture || !flags, ILLEGAL_STATE);
    if (stream->capture && !flags) return capture_record(stream, event);
    return submit(stream, &(Work){RECORD_WORK, .event = event});
}

Status event_await(Event *event, Stream *stream, unsigned flags) {
    REQUIRE(flags <= EXTERNAL, INVALID_VALUE);
    REQUIRE(stream->capture || !flags, ILLEGAL_STATE);
    if ((stream->capture || event->capture) && !flags) return capture_await(stream, event);
    return submit(stream, &(Work){WAIT_WORK, .event = event});
}

// `ask` waits for the event, or says whether it has happened.
Status event_wait(Event *event, Status ask(void *)) {
    TRY(capture_forbid_event(event) ?: capture_forbid_unsafe());
    return event->recorded ? context_settle(event->context, ask(event->event)) : OK;
}

Status event_elapsed(float *milliseconds, Event *start, Event *end) {
    TRY(capture_forbid_event(start) ?: capture_forbid_event(end));
    REQUIRE(start->recorded && end->recorded && !((start->flags | end->flags) & UNTIMED), INVALID_HANDLE);
    return hip.EventElapsedTime(milliseconds, start->event, end->event);
}
