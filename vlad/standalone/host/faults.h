/* The messages of values/messages.py whose words depend on the structure of a value. Each has the same name there.
   Any other message comes from Python itself, in pieces. */
#pragma once
#include "differences.h"

enum { USER_VALUE_WIDTH = 400 };

static bool may_be_miscounted(Value value) { return is_nil(value) || (is_pair(value) && !is_list(value)); }

static void hint(Buffer *out, Value value, Text owner) {
    if (!may_be_miscounted(value)) return;
    add(out, "; was ");
    if (owner.length)
        add_text(out, owner);
    else
        add(out, "a procedure");
    add(out, is_nil(value) ? " given too few arguments?" : " given too many arguments?");
}

static size_t count_arguments(Value argument) {
    size_t count = !is_nil(argument);
    for (; is_pair(argument); argument = cdr(argument)) count++;
    return count;
}

static void takes(Buffer *out, const Effect *site, Value argument) {
    add_text(out, site->who);
    add(out, " takes ");
    add_text(out, site->wanted);
    if (is_nil(argument)) {
        add(out, ", but got none");
    } else {
        add_format(out, ", but got %zu: ", count_arguments(argument));
        add_briefly(out, argument);
    }
}

static void wrong_type(Buffer *out, const Effect *site, Text wanted, Value value) {
    add_text(out, site->who);
    add(out, " needs a ");
    add_text(out, wanted);
    add(out, " as an argument, but got ");
    add_briefly(out, value);
    hint(out, value, site->owner);
}

static void wrong_arguments(Buffer *out, const Effect *site, Value argument) {
    if (site->most == 1 && is_pair(argument) && is_list(argument)) {
        add_text(out, site->who);
        add(out, " takes 1 argument, a real, but got the list ");
        add_briefly(out, argument);
        return;
    }
    takes(out, site, argument);
    if (site->owner.length) {
        add(out, " (in ");
        add_text(out, site->owner);
        add(out, ")");
    }
}

static void bad_operands(Buffer *out, const Effect *site, Value argument) {
    size_t count = count_arguments(argument);
    if (count < (size_t)site->fewest || (site->most && count > (size_t)site->most)) {
        wrong_arguments(out, site, argument);
        return;
    }
    Value rest = argument;
    for (; is_pair(rest); rest = cdr(rest))
        if (car(rest).tag != TAG_REAL && !(site->takes_arrays && kind_of(car(rest))->rank)) break;
    if (is_nil(rest)) {
        add_text(out, site->who);
        add(out, " needs reals as its arguments, but got () as the last, or the list ");
        add_briefly(out, argument);
        hint(out, rest, site->owner);
    } else {
        wrong_type(out, site, (Text){"real", 4}, is_pair(rest) ? car(rest) : rest);
    }
}

static const Pattern *misfit(const Pattern *pattern, Value *value);

static const Pattern *record_misfit(const Pattern *pattern, Value *value) {
    Value record = *value;
    if (!is_record(record)) return pattern;
    for (const Pattern *field = pattern->cdr; field; field = field->cdr)
        if (find_field(record, field->name) < 0) return field;
    for (const Pattern *field = pattern->cdr, *unmet; field; field = field->cdr) {
        *value = part(record, find_field(record, field->name));
        if ((unmet = misfit(field->car, value))) return unmet;
    }
    return NULL;
}

/* Whether the pattern is unmet by some part of its value, and not by the whole. */
static bool is_inside(const Pattern *unmet, const Pattern *pattern) {
    for (const Pattern *field = pattern->is_record ? pattern->cdr : NULL; field; field = field->cdr)
        if (field == unmet) return false;
    return unmet != pattern;
}

/* The first part of the pattern that is not met, if any. `*value` is then what stands there. */
static const Pattern *misfit(const Pattern *pattern, Value *value) {
    for (; pattern; pattern = pattern->cdr) {
        if (pattern->is_record) return record_misfit(pattern, value);
        if (pattern->tag != value->tag) return pattern;
        if (pattern->tag == TAG_REAL && real_from(pattern->bits) != real_from(value->word)) return pattern;
        if (pattern->tag != TAG_PAIR) break;
        Value first = car(*value);
        const Pattern *unmet = misfit(pattern->car, &first);
        *value = unmet ? first : cdr(*value);
        if (unmet) return unmet;
    }
    return NULL;
}

static void parameter_mismatch(Buffer *out, const Effect *site, Value argument) {
    const Pattern *patterns = site->pattern;
    Value rest = argument;
    for (int position = 1; position <= site->most; position++) {
        bool last = position == site->most;
        if (!last && !is_pair(rest)) break;
        Value given = last ? rest : car(rest), found = given;
        const Pattern *parameter = last ? patterns : patterns->car, *unmet = misfit(parameter, &found);
        if (unmet) {
            bool inside = is_inside(unmet, parameter);
            add_text(out, site->who);
            add(out, " needs ");
            add_text(out, unmet->wanted);
            add(out, inside ? " where " : " as ");
            if (site->most == 1)
                add(out, "its argument");
            else
                add_format(out, "argument %d", position);
            add(out, inside ? ", " : ", but got ");
            add_briefly(out, given);
            if (inside) {
                add(out, ", has ");
                add_briefly(out, found);
            }
            return;
        }
        if (!last) patterns = patterns->cdr, rest = cdr(rest);
    }
    takes(out, site, argument);
}

static void pattern_mismatch(Buffer *out, const Effect *site, Value value) {
    Value found = value;
    const Pattern *unmet = misfit(site->pattern, &found);
    bool inside = unmet && is_inside(unmet, site->pattern);
    add(out, "this pattern needs ");
    add_text(out, unmet ? unmet->wanted : (Text){"another value", 13});
    add(out, inside ? " where " : ", but got ");
    add_briefly(out, value);
    if (inside) {
        add(out, " has ");
        add_briefly(out, found);
    }
    hint(out, value, site->owner);
}

static void not_a_procedure(Buffer *out, const Effect *site, Value value) {
    add(out, "only a procedure can be called, but this is ");
    add_briefly(out, value);
    hint(out, value, site->owner);
}

static Value value_at(const Effect *site, int index, const int64_t *leaves, const char *heap) {
    for (int before = 0; before < index; before++) leaves += site->values[before]->width;
    return view(site->values[index], leaves, heap);
}

static void from_pieces(Buffer *out, const Effect *site, const int64_t *leaves, const char *heap) {
    for (const Piece *piece = site->pieces;; piece++) {
        add_text(out, piece->words);
        if (piece->then == THEN_END) return;
        Value value = value_at(site, piece->value, leaves, heap);
        if (piece->then == THEN_BARE)
            add_bare(out, value, BRIEF_WIDTH);
        else
            add_briefly(out, value);
    }
}

/* An error whose words the program gave. In one about two shapes, the two values come first. */
static void add_raised(Buffer *out, const Effect *site, Value values) {
    bool compares = site->wording == WORDING_UNLIKE_SHAPES;
    add_items(out, compares ? cdr(cdr(values)) : values, USER_VALUE_WIDTH);
    if (compares) add_difference(out, car(values), car(cdr(values)));
}

/* Words a failure, and gives whether it is about arguments, as messages.about_arguments decides. */
static bool add_failure(Buffer *out, const Effect *site, const int64_t *leaves, const char *heap) {
    if (site->pieces) from_pieces(out, site, leaves, heap);
    Value value = site->values ? value_at(site, 0, leaves, heap) : (Value){0};
    switch (site->wording) {
    case WORDING_PIECES: break;
    case WORDING_UNLIKE_SHAPES: add_difference(out, value, value_at(site, 1, leaves, heap)); break;
    case WORDING_WRONG_TYPE: wrong_type(out, site, site->wanted, value); return true;
    case WORDING_WRONG_ARGUMENTS: wrong_arguments(out, site, value); return true;
    case WORDING_BAD_OPERANDS: bad_operands(out, site, value); return true;
    case WORDING_PARAMETER_MISMATCH: parameter_mismatch(out, site, value); return true;
    case WORDING_PATTERN_MISMATCH: pattern_mismatch(out, site, value); return may_be_miscounted(value);
    case WORDING_NOT_A_PROCEDURE: not_a_procedure(out, site, value); return may_be_miscounted(value);
    }
    return site->about_arguments;
}
