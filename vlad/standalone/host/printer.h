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

static void add_value(Buffer *out, Value value, size_t enough) {
    Buffer rests = {0};
    bool continues_list = false;
    while (!has_enough(out, enough) && !rests.spoilt) {
        if (is_pair(value)) {
            Value rest = cdr(value);
            add(out, continues_list ? " " : "(");
            add_bytes(&rests, &rest, sizeof rest);
            value = car(value);
            continues_list = false;
            continue;
        }
        if (!continues_list || !is_nil(value)) {
            if (continues_list) add(out, " . ");
            add_atom(out, value, enough);
        }
        if (continues_list) add(out, ")");
        if (!rests.length) break;
        memcpy(&value, rests.bytes + (rests.length -= sizeof value), sizeof value);
        continues_list = true;
    }
    out->spoilt |= rests.spoilt;
    discard(&rests);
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
