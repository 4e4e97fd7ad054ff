/* The system's BLAS and LAPACK, for a build with --lapack. See Word.LIBRARY in abi.py, and values/blas_threads.py. */
#ifndef VLAD_LAPACK_H
#define VLAD_LAPACK_H

#include <stdint.h>

#include "constants.h"

#ifdef WITH_LAPACK

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>

#define DECLARED(name) void name(void);
#define LISTED(name) name,
FOR_EACH_ROUTINE(DECLARED)

static const struct {
    double most_work;
    void (*set_threads)(int);
    void (*functions[ROUTINE_COUNT])(void);
} library_table = {INFINITY, 0, {FOR_EACH_ROUTINE(LISTED)}};

/* OpenBLAS is held to one thread while any run lasts. `change` is 1 as one starts, and -1 as it ends. */
static void hold_library(int64_t *context, int change) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int sought, holders, usual, (*get)(void);
    static void (*set)(int);
    context[WORD_LIBRARY] = (intptr_t)&library_table;
    pthread_mutex_lock(&lock);
    if (!sought) {
        sought = 1;
        get = (int (*)(void))dlsym(RTLD_DEFAULT, "openblas_get_num_threads");
        set = (void (*)(int))dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    }
    if (get && set && !holders && (usual = get()) != 1) set(1);
    holders += change;
    if (get && set && !holders && usual != 1) set(usual);
    pthread_mutex_unlock(&lock);
}

#else

static void hold_library(int64_t *context, int change) { (void)context, (void)change; }

#endif
#endif
