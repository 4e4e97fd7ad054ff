/* An error as report.py lays it out: where and what, the source line, and the calls that led there. */
#pragma once
#include "buffer.h"

enum { MESSAGE_WIDTH = 2000, MOST_CALLS = 20, MANY_CALLS = 1000, MOST_CALLS_EXAMINED = 5 };

typedef struct {
    const Place *place;
    size_t count;
} Call;

static void count_call(Buffer *calls, const Place *place) {
    Call *seen = (Call *)calls->bytes;
    for (size_t index = 0; index < calls->length / sizeof(Call); index++)
        if (seen[index].place == place) {
            seen[index].count++;
            return;
        }
    add_bytes(calls, &(Call){place, 1}, sizeof(Call));
}

static void add_calls(Buffer *out, const Call *calls, size_t count) {
    for (size_t index = 0; index < count; index++) {
        if (count > MOST_CALLS && index == MOST_CALLS / 2) {
            size_t left_out = count - MOST_CALLS;
            if (left_out < 1000)
                add_format(out, "\n  ... and %zu more", left_out);
            else
                add_format(out, "\n  ... and %zu,%03zu more", left_out / 1000, left_out % 1000);
            index += left_out;
        }
        add_text(out, calls[index].place->call);
        if (calls[index].count >= MANY_CALLS)
            add(out, " (many times)");
        else if (calls[index].count > 1)
            add_format(out, " (%zu times)", calls[index].count);
    }
}

/* Names the call that is likeliest to have been miscounted, as driver/advice.py does. */
static void advise(Buffer *message, const Place *place, const Call *calls, size_t count) {
    const Place *nearest = place;
    Text pending = {0};
    for (size_t index = 0; index < count && index < MOST_CALLS_EXAMINED; index++) {
        if (!nearest->suspects) nearest = calls[index].place;
        if (!pending.length) pending = calls[index].place->itself;
    }
    Text advice = pending.length && nearest->suspects != 1 ? pending : nearest->behind;
    if (!advice.length) return;
    add(message, message->bytes[message->length - 1] == '?' ? " " : "; ");
    add_text(message, advice);
}

/* Puts the report around the message, from the traces that the context has noted. */
static void make_report(Buffer *message, bool advised, bool about_arguments, const Unit *unit, const Version *version,
                        const int64_t *context) {
    const Place *place = NULL;
    Buffer calls = {0}, report = {.spoilt = message->spoilt};
    for (int64_t index = 0; index < context[WORD_TRACE_COUNT]; index++)
        for (const Place *const *next = version->traces[context[WORD_TRACES + index]]; *next; next++) {
            if (place)
                count_call(&calls, *next);
            else
                place = *next;
        }
    if (!place) place = unit->place;
    if (advised) add_text(message, place->advice);
    if (about_arguments && message->length)
        advise(message, place, (const Call *)calls.bytes, calls.length / sizeof(Call));
    if (after_characters(message, 0, MESSAGE_WIDTH) < message->length) {
        message->length = after_characters(message, 0, MESSAGE_WIDTH - 3);
        add(message, "...");
    }
    add_text(&report, place->before);
    add_bytes(&report, message->bytes, message->length);
    add_text(&report, place->after);
    add_calls(&report, (const Call *)calls.bytes, calls.length / sizeof(Call));
    discard(&calls);
    discard(message);
    *message = report;
}
