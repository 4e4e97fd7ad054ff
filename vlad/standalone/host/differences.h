/* Where two values first differ in shape, in the words of values/shape_diff.py. */
#pragma once
#include "printer.h"

/* Values that share their parts may be vast as trees. Past so many visits, nothing is said. */
enum { MOST_STEPS_SHOWN = 8, MOST_VISITS = 1 << 24, DEEPEST_VISIT = 20000 };

/* Innermost first. A step is some words, the number of an item, or both. */
typedef struct Path {
    Text words;
    size_t item;
    const struct Path *outer;
} Path;

typedef struct {
    Buffer *out;
    long visits;
} Search;

static bool list_length(Value value, size_t *length) {
    for (*length = 0; is_pair(value); value = cdr(value)) ++*length;
    return is_nil(value);
}

static bool is_procedure(Value value) { return kind_of(value)->described.bytes; }

static void describe(Buffer *out, Value value) {
    size_t length;
    if (is_pair(value) && list_length(value, &length)) {
        add_format(out, "a list of %zu item%s", length, length == 1 ? "" : "s");
    } else if (is_procedure(value)) {
        add_text(out, kind_of(value)->described);
    } else if (kind_of(value)->rank) {
        add(out, "an array of the shape ");
        for (int axis = 0; axis < kind_of(value)->rank; axis++)
            add_format(out, "%c%zu", axis ? ' ' : '(', length_of(value, axis));
        add(out, ")");
    } else if (is_record(value)) {
        add(out, "a record");
    } else if (value.tag < FIRST_CONTINUOUS_TAG) {
        add_briefly(out, value);
    } else {
        add(out, is_pair(value) ? "a pair" : value.tag == TAG_REAL ? "a real" : "a bundle");
    }
}

/* The name of the first field that only `record` has, or else the null text. */
static Text own_field(Value record, Value other) {
    const Text *name = kind_of(record)->fields;
    while (name->bytes && find_field(other, *name) >= 0) name++;
    return *name;
}

static void describe_record(Buffer *out, Value record, Value other) {
    Text own = own_field(record, other);
    add(out, own.bytes ? "a record with the field " : "a record without the field ");
    add_text(out, own.bytes ? own : own_field(other, record));
}

static void add_path(Buffer *out, const Path *path) {
    static const char *const suffixes[] = {"th", "st", "nd", "rd"};
    size_t count = 0, half = MOST_STEPS_SHOWN / 2;
    for (const Path *step = path; step; step = step->outer) count++;
    for (size_t index = 0; path; index++, path = path->outer) {
        if (count > MOST_STEPS_SHOWN && index >= half && index < count - half) {
            if (index == half) add(out, " of ...");
            continue;
        }
        add(out, index ? " of " : " at ");
        add_text(out, path->words);
        size_t item = path->item, last = item / 10 % 10 == 1 || item % 10 > 3 ? 0 : item % 10;
        if (item) add_format(out, "the %zu%s item", item, suffixes[last]);
    }
}

static void say_where(Buffer *out, Value x, Value y, const Path *path) {
    add(out, "; they differ");
    add_path(out, path);
    add(out, ": ");
    if (is_record(x) && is_record(y)) {
        describe_record(out, x, y);
        add(out, " against ");
        describe_record(out, y, x);
        return;
    }
    size_t first = out->length;
    describe(out, x);
    size_t length = out->length - first;
    add(out, " against ");
    size_t second = out->length;
    describe(out, y);
    if (!out->spoilt && out->length - second == length && !memcmp(out->bytes + first, out->bytes + second, length)) {
        out->length = second;
        add(out, "another procedure");
    }
}

static bool atoms_alike(Value x, Value y) {
    for (int axis = 0; x.tag == y.tag && axis < kind_of(x)->rank; axis++)
        if (length_of(x, axis) != length_of(y, axis)) return false;
    if (kind_of(x)->family == FAMILY_BACKPROPAGATOR) return kind_of(y)->family == FAMILY_BACKPROPAGATOR;
    return x.tag == y.tag || (x.tag < FIRST_CONTINUOUS_TAG && is_nil(y));
}

/* Gives whether the search is over. */
static bool search_difference(Search *search, Value whole_x, Value whole_y, const Path *outer, int depth) {
    if (++search->visits > MOST_VISITS || depth++ > DEEPEST_VISIT) return true;
    Value x = whole_x, y = whole_y;
    size_t passed = 0;
    for (; is_pair(x) && is_pair(y); x = cdr(x), y = cdr(y))
        if (search_difference(search, car(x), car(y), &(Path){{0}, ++passed, outer}, depth)) return true;
    const Path tail = {{"what follows ", 13}, passed, outer}, *path = passed ? &tail : outer;
    const Kind *kind = kind_of(x);
    bool wrapped = kind->family == FAMILY_BUNDLE || kind->family == FAMILY_REVERSED;
    if (wrapped && kind->family == kind_of(y)->family && is_procedure(x) == is_procedure(y)) {
        const Path primal = {{"the primal", 10}, 0, path};
        return search_difference(search, part(x, 0), part(y, 0), is_procedure(x) ? path : &primal, depth);
    }
    if (atoms_alike(x, y)) {
        for (int index = 0; kind->steps && kind->steps[index].bytes; index++) {
            const Path step = {kind->steps[index], 0, path};
            if (search_difference(search, part(x, index), part(y, index), &step, depth)) return true;
        }
        return false;
    }
    if (passed && is_list(x) && is_list(y))
        say_where(search->out, whole_x, whole_y, outer);
    else if (path || (kind->rank && kind_of(y)->rank) || (is_procedure(x) && is_procedure(y)) ||
             (is_record(x) && is_record(y)))
        say_where(search->out, x, y, path);
    return true;
}

static void add_difference(Buffer *out, Value x, Value y) { search_difference(&(Search){out, 0}, x, y, NULL, 0); }
