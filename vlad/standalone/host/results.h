/* Hands the result of an exported function to its caller. Nothing is written but shapes until all of it fits. */
#pragma once
#include "printer.h"

#define UNFIT SIZE_MAX

static bool follow(const char *path, Value *value) {
    while (*path) {
        int index = -1;
        if (*path == 'a' || *path == 'd') {
            if (is_pair(*value)) index = *path++ == 'd';
        } else if (is_record(*value)) {
            size_t length = 0;
            for (; *path != ':'; path++) length = 10 * length + (size_t)(*path - '0');
            index = find_field(*value, (Text){path + 1, length});
            path += 1 + length;
        }
        if (index < 0) return false;
        *value = part(*value, index);
    }
    return true;
}

/* Counts the reals in a real or in lists of them, and copies them if there is somewhere to. */
static size_t flatten(Value value, double *to) {
    if (value.tag == TAG_REAL) {
        if (to) *to = real_from(value.word);
        return 1;
    }
    size_t count = 0;
    for (; is_pair(value); value = cdr(value)) {
        size_t more = flatten(car(value), to ? to + count : NULL);
        if (more == UNFIT) return UNFIT;
        count += more;
    }
    return is_nil(value) ? count : UNFIT;
}

/* An array built from no items has one axis, whatever its items would have had. */
static size_t measure_array(const Output *output, Value array) {
    int rank = kind_of(array)->rank;
    if (rank != output->rank && (!rank || length_of(array, 0))) return UNFIT;
    size_t size = 1;
    for (int axis = 0; axis < output->rank; axis++) {
        size_t length = rank == output->rank ? length_of(array, axis) : 0;
        if (output->shape) output->shape[axis] = length;
        size *= length;
    }
    return size;
}

/* How many items the output gets. */
static size_t measure(const Output *output, Value value) {
    if (!follow(output->path, &value)) return UNFIT;
    if (output->form == TRUTH) return value.tag == TAG_FALSE || value.tag == TAG_TRUE ? 1 : UNFIT;
    if (output->form == REAL) return value.tag == TAG_REAL ? 1 : UNFIT;
    if (output->form == ARRAY) return measure_array(output, value);
    size_t count = value.tag == TAG_REAL ? UNFIT : flatten(value, NULL);
    if (output->shape && count != UNFIT) *output->shape = count;
    return count;
}

static void copy_out(const Output *output, Value value) {
    follow(output->path, &value);
    if (output->form == TRUTH) {
        *(int *)output->to = value.tag == TAG_TRUE;
    } else if (output->form == ARRAY) {
        size_t size = measure_array(output, value);
        if (size) memcpy(output->to, elements_of(value), size * sizeof(double));
    } else {
        flatten(value, output->to);
    }
}

/* Gives the status, and says in `problem` what is wrong. */
static int deliver(Value result, const Output *outputs, Buffer *problem) {
    int status = VLAD_OK;
    for (const Output *output = outputs; output->name; output++) {
        size_t size = measure(output, result);
        if (size == UNFIT) {
            problem->length = 0;
            add(problem, "the result does not have the structure that the header declares: it is ");
            add_briefly(problem, result);
            return VLAD_ERROR;
        }
        /* A caller that does not ask for the shape could not tell that some of its array was left unset. */
        if (!status && (size > output->capacity || (size < output->capacity && !output->shape))) {
            add(problem, output->name);
            add_format(problem, " has size %zu, but its capacity is %zu", size, output->capacity);
            if (size < output->capacity) add(problem, ", and its shape was not asked for");
            status = VLAD_WRONG_SIZE;
        }
    }
    for (const Output *output = outputs; output->name && !status; output++) copy_out(output, result);
    return status;
}
