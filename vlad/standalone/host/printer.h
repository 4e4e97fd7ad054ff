/* Values as text, as values/printer.py has them. It keeps its own stack, since a value may be a million deep. */
#pragma once
#include "numerals.h"
#include "values.h"

enum { BRIEF_WIDTH = 120 };

/* Each function here may give up once the buffer is longer than `enough`. */
static bool has_enough(const Buffer *out, size_t enough) { return out->spoilt || out->length > enough; }

static const double *add_elements(Buffer *out, Value array, int axis, const double *elements, size_t enough) {
    size_t length = length_of(array, axis);
    add(out, "#(");
    for (size_t index = 0; index < length && !has_enough(out, enough); index++) {
        if (index) add(out, " ");
        if (axis + 1 < kind_of(array)->rank)
            elements = add_elements(out, array, axis + 1, elements, enough);
        else
            add_real(out, *elements++);
    }
    add(out, ")");
    return elements;
}

static void add_atom(Buffer *out, Value value, size_t enough) {
    const Kind *kind = kind_of(value);
    if (value.tag == TAG_REAL) {
        add_real(out, real_from(value.word));
    } else if (kind->shown.bytes) {
        add_text(out, kind->shown);
    } else if (kind->rank) {
        add_elements(out, value, 0, elements_of(value), enough);
    } else {
        add(out, "#<bundle ");
        add_atom(out, part(value, 0), enough);
        add(out, " ");
        add_atom(out, part(value, 1), enough);
        add(out, ">");
    }
}

/* What is still to be written of a value: all of it, the rest of a list, a bracket, or a record's fields from `from`. */
typedef struct {
    Value value;
    int from;
} Pending;

enum { WHOLE = -1, REST = -2, CLOSE = -3 };

static void put_off(Buffer *stack, Value value, int from) { add_bytes(stack, &(Pending){value, from}, sizeof(Pending)); }

static void add_next(Buffer *out, Buffer *stack, Value value, int from, size_t enough) {
    if (from >= 0) {
        Text name = kind_of(value)->fields[from];
        add(out, from ? ")" : "(record");
        add(out, name.bytes ? " (" : ")");
        if (!name.bytes) return;
        add_text(out, name);
        add(out, " ");
        put_off(stack, value, from + 1);
        put_off(stack, part(value, from), WHOLE);
    } else if (from == CLOSE || (from == REST && is_nil(value))) {
        add(out, ")");
    } else if (is_pair(value)) {
        add(out, from == REST ? " " : "(");
        put_off(stack, cdr(value), REST);
        put_off(stack, car(value), WHOLE);
    } else if (from == REST) {
        add(out, " . ");
        put_off(stack, value, CLOSE);
        put_off(stack, value, WHOLE);
    } else if (is_record(value)) {
        put_off(stack, value, 0);
    } else {
        add_atom(out, value, enough);
    }
}

static void add_value(Buffer *out, Value value, size_t enough) {
    Buffer stack = {0};
    for (Pending next = {value, WHOLE}; !has_enough(out, enough);) {
        add_next(out, &stack, next.value, next.from, enough);
        if (stack.spoilt || !stack.length) break;
        memcpy(&next, stack.bytes + (stack.length -= sizeof next), sizeof next);
    }
    out->spoilt |= stack.spoilt;
    discard(&stack);
}

static void cut_short(Buffer *out, size_t start, size_t width) {
    size_t end = after_characters(out, start, width);
    if (end == out->length) return;
    while (end > start && out->bytes[end - 1] == ' ') end--;
    out->length = end;
    add(out, " ...");
}

static void add_within(Buffer *out, Value value, size_t width) {
    size_t start = out->length;
    add_value(out, value, width == SIZE_MAX ? width : start + 4 * width);
    cut_short(out, start, width);
}

static void add_briefly(Buffer *out, Value value) { add_within(out, value, BRIEF_WIDTH); }

/* A string has no quotes, and is never cut short. */
static void add_bare(Buffer *out, Value value, size_t width) {
    if (kind_of(value)->bare.bytes)
        add_text(out, kind_of(value)->bare);
    else
        add_within(out, value, width);
}

/* The items of a list, as print and error have their arguments. */
static void add_items(Buffer *out, Value items, size_t width) {
    for (const char *gap = ""; is_pair(items); items = cdr(items), gap = " ") {
        add(out, gap);
        add_bare(out, car(items), width);
    }
}
