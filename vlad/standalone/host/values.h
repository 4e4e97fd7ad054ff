/* A view of a value where compiled code left it, in its leaves and its heap. Nothing is copied. */
#pragma once
#include <string.h>

#include "program.h"

/* `word` is the bits of a real, a length or a ref. With a layout the parts lie in `leaves`, and else at the ref. */
typedef struct {
    int64_t tag, word;
    const Layout *layout;
    const int64_t *leaves;
    const char *heap;
} Value;

static const Kind *kind_of(Value value) {
    const Program *program = &vlad_host_program;
    if (value.tag < FIRST_CONTINUOUS_TAG) return &program->discrete[value.tag];
    return &program->continuous[value.tag - FIRST_CONTINUOUS_TAG];
}

static Value boxed(int64_t tag, int64_t real, int64_t ref, const char *heap) {
    if (tag >= FIRST_LENGTH_TAG) return (Value){TAG_LENGTH, tag - FIRST_LENGTH_TAG, NULL, NULL, heap};
    return (Value){tag, tag == TAG_REAL ? real : ref, NULL, NULL, heap};
}

static Value view(const Layout *layout, const int64_t *leaves, const char *heap) {
    if (layout->form == BOXED) return boxed(leaves[0], leaves[1], leaves[2], heap);
    if (layout->form == UNION) {
        const Layout *const *alternative = layout->parts;
        for (int64_t tag = *leaves++; (*alternative)->tag != tag; alternative++) leaves += (*alternative)->width;
        layout = *alternative;
    }
    return (Value){layout->tag, layout->form == LEAF ? leaves[0] : layout->constant, layout, leaves, heap};
}

static Value part(Value value, int index) {
    if (value.layout) {
        const int64_t *leaves = value.leaves;
        for (int before = 0; before < index; before++) leaves += value.layout->parts[before]->width;
        return view(value.layout->parts[index], leaves, value.heap);
    }
    const int64_t *box = (const int64_t *)(value.heap + value.word), *field = box + 1 + index;
    int64_t count = *box & ((1 << COUNT_BITS) - 1);
    return boxed(field[2 * count], field[0], field[count], value.heap);
}

static Value car(Value pair) { return part(pair, 0); }

static Value cdr(Value pair) { return part(pair, 1); }

static bool is_pair(Value value) { return value.tag == TAG_PAIR; }

static bool is_record(Value value) { return kind_of(value)->family == FAMILY_RECORD; }

/* The index of a record's field, or -1. */
static int find_field(Value record, Text name) {
    const Text *fields = kind_of(record)->fields;
    for (int index = 0; fields[index].bytes; index++)
        if (fields[index].length == name.length && !memcmp(fields[index].bytes, name.bytes, name.length)) return index;
    return -1;
}

static bool is_nil(Value value) { return value.tag == TAG_NIL; }

static bool is_list(Value value) {
    while (is_pair(value)) value = cdr(value);
    return is_nil(value);
}

static double real_from(int64_t bits) {
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static const double *elements_of(Value array) { return (const double *)(array.heap + part(array, 0).word) + 1; }

static size_t length_of(Value array, int axis) { return (size_t)part(array, axis + 1).word; }
