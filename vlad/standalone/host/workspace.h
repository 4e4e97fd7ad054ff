/* What compiled code runs in, as in native/host/workspace.py: a heap, a large stack, and a context for each thread.
   All three are address space, and a page costs memory only once it is used. */
#pragma once
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "program.h"

#define STACK_BYTES ((size_t)4 << 30)
#define STACK_FOR_THE_HOST ((size_t)16 << 20)
#define SMALLEST_MAPPING (4 * STACK_FOR_THE_HOST)
#define SMALL_HEAP ((size_t)4 << 20) /* A heap that stays within this uses no huge pages, which are slow to clear. */
#define TOO_MANY_ELEMENTS ((int64_t)1 << 56) /* No heap holds this many. */
#define GUARD_BYTES ((size_t)64 << 10)

typedef struct {
    char *start;
    size_t bytes;
} Mapping;

enum { MOST_LOANS = 16 };

/* The arrays that are read where the caller has them: the table of native/runtime/header.ll. */
typedef struct {
    int64_t count;
    struct {
        int64_t ref, header;
    } arrays[MOST_LOANS];
} Loans;

/* The word before a context is free for the host. An open workspace must not move. */
typedef struct {
    Mapping heap, stack, contexts;
    int64_t *context;
    int64_t base, limit, threads;
    Loans loans;
} Workspace;

static bool map(Mapping *mapping, size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start != MAP_FAILED) *mapping = (Mapping){start, bytes};
    return start != MAP_FAILED;
}

static void close_workspace(Workspace *space) {
    const Mapping mappings[] = {space->heap, space->stack, space->contexts};
    for (int index = 0; index < 3; index++)
        if (mappings[index].start) munmap(mappings[index].start, mappings[index].bytes);
    *space = (Workspace){0};
}

static long long number_in(const char *path, const char *format) {
    FILE *file = fopen(path, "re");
    long long number = 0;
    char line[256];
    while (file && fgets(line, sizeof line, file) && sscanf(line, format, &number) != 1) continue;
    if (file) fclose(file);
    return number;
}

static int64_t free_memory(void) {
    long long available = number_in("/proc/meminfo", "MemAvailable: %lld") << 10;
    long long cap = number_in("/sys/fs/cgroup/memory.max", "%lld");
    if (!available) available = (long long)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
    return cap && cap < available ? cap : available;
}

static int64_t count_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    return cores < 1 ? 1 : cores > MOST_CHUNKS ? MOST_CHUNKS : cores;
}

/* Compacting copies above the top, so the heap is twice its limit. Under a cap on address space, both shrink. */
static bool map_heap_and_stack(Workspace *space) {
    for (size_t stack_bytes = STACK_BYTES;;) {
        size_t heap_bytes = (size_t)space->base + 2 * (size_t)(space->limit + space->threads * HEAP_SLACK);
        if (map(&space->heap, heap_bytes)) {
            if (map(&space->stack, stack_bytes)) return true;
            munmap(space->heap.start, heap_bytes);
            space->heap = (Mapping){0};
        }
        if (stack_bytes > SMALLEST_MAPPING && stack_bytes > (size_t)space->limit)
            stack_bytes /= 2;
        else if (space->threads > 1 && space->threads * HEAP_SLACK >= space->limit)
            space->threads /= 2;
        else if ((size_t)space->limit > SMALLEST_MAPPING)
            space->limit /= 2;
        else
            return false;
    }
}

static bool open_workspace(Workspace *space, Limits limits, int32_t (*host)(int64_t, int64_t *, char *)) {
    const Program *program = &vlad_host_program;
    const int64_t beyond_any_machine = (int64_t)1 << 56;
    space->base = ZERO_BYTES + (int64_t)program->pool_bytes;
    space->limit = limits.memory ? limits.memory : free_memory() / 5 * 4;
    if (space->limit > beyond_any_machine) space->limit = beyond_any_machine;
    space->threads = count_cores();
    size_t stride = (sizeof(int64_t) * (WORD_EXCHANGE + program->exchange_words) | (CACHE_LINE - 1)) + 1 + CACHE_LINE;
    if (!map(&space->contexts, stride * (size_t)(space->threads + 1)) || !map_heap_and_stack(space)) {
        close_workspace(space);
        return false;
    }
    mprotect(space->stack.start, GUARD_BYTES, PROT_NONE);
    madvise(space->heap.start + SMALL_HEAP, space->heap.bytes - SMALL_HEAP, MADV_HUGEPAGE);
    memcpy(space->heap.start + ZERO_BYTES, program->pool, program->pool_bytes);

    char *first = space->contexts.start + CACHE_LINE;
    for (int64_t index = 0; index <= space->threads; index++) {
        int64_t *each = (int64_t *)(first + stride * (size_t)index);
        each[WORD_HOST] = (intptr_t)host;
        each[WORD_BORROWED] = (intptr_t)&space->loans;
    }
    int64_t *context = space->context = (int64_t *)first;
    context[WORD_TOP] = space->base;
    context[WORD_HEAP_LIMIT] = space->base + space->limit;
    context[WORD_STACK_BYTES] = (int64_t)(space->stack.bytes - STACK_FOR_THE_HOST);
    context[WORD_MAX_DEPTH] = limits.depth;
    context[WORD_WORKERS] = (intptr_t)(first + stride);
    context[WORD_CONTEXT_BYTES] = (int64_t)stride;
    return true;
}

/* A count of 0 allows every core. */
static void allow_threads(Workspace *space, int64_t threads) {
    space->context[WORD_THREADS] = threads > 0 && threads < space->threads ? threads : space->threads;
}
