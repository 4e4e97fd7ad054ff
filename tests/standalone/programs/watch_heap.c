/* Tells valgrind which part of vlad's heap is in use. `test_valgrind.py` puts calls of these in compiled code. */
#include <stdint.h>
#include <valgrind/memcheck.h>

#include "constants.h"

enum { RED_ZONE = 128 };

/* All above the top is out of bounds. A worker, which has no threads, owns only its share. */
void watch_close(const int64_t *context, char *heap) {
    int64_t top = context[WORD_TOP], threads = context[WORD_THREADS];
    if (threads) VALGRIND_MAKE_MEM_NOACCESS(heap + top, 2 * (context[WORD_HEAP_LIMIT] - top + threads * HEAP_SLACK));
}

/* The host may put a table there. */
void watch_open(const int64_t *context, char *heap) {
    int64_t top = context[WORD_TOP], room = context[WORD_HEAP_LIMIT] - top;
    if (context[WORD_THREADS] && room > 0) VALGRIND_MAKE_MEM_UNDEFINED(heap + top, room);
}

/* A box may have slots that are never written, and yet are added up, so it counts as defined. */
void watch_top(int64_t *context, char *heap, int64_t top) {
    int64_t old = context[WORD_TOP];
    if (top > old) VALGRIND_MAKE_MEM_DEFINED(heap + old, top - old);
    if (top < old) VALGRIND_MAKE_MEM_NOACCESS(heap + top, old - top);
    context[WORD_TOP] = top;
}

void watch_array(int64_t *context, char *heap, int64_t array, int64_t end) {
    VALGRIND_MAKE_MEM_UNDEFINED(heap + array, end - array);
    context[WORD_TOP] = end + RED_ZONE;
}

/* Compacting moves what is live over the old red zones. */
void watch_move(char *to, int64_t bytes) { VALGRIND_MAKE_MEM_UNDEFINED(to, bytes); }
