/* Puts the arrays that are given to an exported function within reach of compiled code. */
#pragma once
#include "workspace.h"

/* The number of elements. It does not overflow. */
static size_t volume(int rank, const size_t *lengths) {
    size_t size = 1;
    for (int axis = 0; axis < rank; axis++)
        if (lengths[axis] >= TOO_MANY_ELEMENTS || __builtin_mul_overflow(size, lengths[axis], &size))
            return TOO_MANY_ELEMENTS;
    return size < TOO_MANY_ELEMENTS ? size : TOO_MANY_ELEMENTS;
}

/* A ref to elements outside the heap, or null. Of two arrays that start at one place, the table can hold only one. */
static int64_t borrow_elements(Workspace *space, const double *elements, int64_t size) {
    Loans *loans = &space->loans;
    int64_t ref = (intptr_t)elements - (intptr_t)space->heap.start - 8;
    if (8 * size < LEAST_BORROWED || size >= TOO_MANY_ELEMENTS || loans->count == MOST_LOANS) return 0;
    for (int64_t index = 0; index < loans->count; index++)
        if (loans->arrays[index].ref == ref) return 0;
    loans->arrays[loans->count].ref = ref;
    loans->arrays[loans->count++].header = ARRAY_BIT | size;
    return ref;
}

/* A ref to a copy in the heap, or null if there is no room. */
static int64_t copy_elements(Workspace *space, const double *elements, int64_t size) {
    int64_t ref = space->context[WORD_TOP] | (CACHE_LINE - 8);
    if (ref + 8 * (size + 1) > space->context[WORD_HEAP_LIMIT]) return 0;
    space->context[WORD_TOP] = ref + 8 * (size + 1);
    *(int64_t *)(space->heap.start + ref) = ARRAY_BIT | size;
    if (size) memcpy(space->heap.start + ref + 8, elements, 8 * (size_t)size);
    return ref;
}

/* Writes the leaves of an array, and gives whether there was room for it. */
static bool push_array(Workspace *space, const Input *array, bool may_borrow, int64_t *leaves) {
    int64_t size = (int64_t)volume(array->rank, array->lengths);
    int64_t ref = may_borrow ? borrow_elements(space, array->reals, size) : 0;
    leaves[0] = ref ? ref : copy_elements(space, array->reals, size);
    for (int axis = 0; axis < array->rank; axis++) leaves[axis + 1] = (int64_t)array->lengths[axis];
    return leaves[0];
}
