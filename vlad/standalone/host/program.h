/* All that the host knows of a compiled program. description.py writes the data, and constants.py the numbers. */
#ifndef VLAD_HOST_PROGRAM_H
#define VLAD_HOST_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "constants.h"

/* Two built libraries in one process must not see each other's host. */
#pragma GCC visibility push(hidden)

/* UTF-8, which may hold a NUL. */
typedef struct {
    const char *bytes;
    size_t length;
} Text;

/* What a tag stands for. A discrete value or a procedure is `shown` one way. Only a string is also `bare`, and only a
   procedure `described`. `steps` says what each part of a closure or a record is, and `fields` has the names of a
   record. Both end with a null text. A string or a symbol is a `cell` of a CSV file, if the program writes one. */
typedef struct {
    int family, rank;
    Text shown, bare, described, cell;
    const Text *steps, *fields;
} Kind;

/* How a value lies in the words that compiled code hands over, as in native/host/unmarshal.py. */
typedef struct Layout {
    enum { LEAF, CONSTANT, NODE, UNION, BOXED } form;
    int width;
    int64_t tag, constant;
    const struct Layout *const *parts;
} Layout;

/* A variable is the null pattern. A literal is a tag, and perhaps the bits of a real. The `cdr`s of a record
   are its fields, each with its `name`, and its own pattern as the `car`. */
typedef struct Pattern {
    int64_t tag, bits;
    bool is_record;
    Text wanted, name;
    const struct Pattern *car, *cdr;
} Pattern;

/* Some words of a message, and then one of its values. */
typedef struct {
    Text words;
    enum { THEN_END, THEN_SHOWN, THEN_BARE } then;
    int value;
} Piece;

/* The fields after `values` are for ACTION_FAIL, and `about_arguments` and `wording` for ACTION_ERROR too. Each
   wording reads only those that it needs. */
typedef struct {
    Action action;
    const Layout *const *values;
    Wording wording;
    const Piece *pieces;
    Text who, wanted, owner;
    int fewest, most;
    bool takes_arrays, about_arguments, advised;
    const Pattern *pattern;
} Effect;

/* A position, as a report has it around the message, and as one of the calls that led there. `advice` follows the
   message of an `advised` effect here. The last three fields are a `Blame` of driver/advice.py. */
typedef struct {
    Text before, after, call, advice, itself, behind;
    int suspects;
} Place;

typedef int32_t Entry(int64_t *context, char *heap);

/* One compilation of a unit. A define's leaves go to the heap offsets `homes`, and 1 to `flag` if there is one. */
typedef struct {
    Entry *entry;
    const Effect *effects;
    const Place *const *const *traces;
    const Layout *result;
    const int64_t *homes;
    int64_t flag;
    bool keeps_heap;
} Version;

/* A top-level form or an exported call. If one of its `versions` deoptimises, the next runs. They end in NULL,
   and `stuck` is then the error. */
typedef struct {
    const Place *place;
    const Version *versions[4];
    Text stuck;
    bool printed;
} Unit;

/* What a CSV file held when the program was built: an array in the pool, or a problem. */
typedef struct {
    int64_t path, column, elements;
    int rank;
    size_t lengths[2];
    Text problem;
} Table;

/* For memory and threads, 0 means what the machine has. */
typedef struct {
    int64_t depth, memory, threads;
} Limits;

typedef struct {
    const Kind *discrete, *continuous;
    const Unit *units;
    size_t unit_count;
    const Table *tables;
    const char *pool;
    size_t pool_bytes, exchange_words;
    Limits limits;
    bool (*suits_processor)(void);
    Text too_deep[2], out_of_memory[2], bad_real[2], end_of_input;
} Program;

/* An argument of an exported function: `count` reals, or with a rank an array. */
typedef struct {
    const char *name;
    const double *reals;
    size_t count;
    int rank;
    const size_t *lengths;
} Input;

/* A part of its result. `path` leads there, as signatures.py says. */
typedef struct {
    const char *name, *path;
    enum { REAL, TRUTH, ARRAY, LIST } form;
    int rank;
    void *to;
    size_t capacity;
    size_t *shape;
} Output;

extern const Program vlad_host_program;

int32_t vlad_host_on_stack(int64_t *context, char *heap, Entry *entry, char *top);

/* Each list ends with an item that has no name. */
int vlad_host_call(size_t unit, const Input *inputs, const Output *outputs);
const char *vlad_host_last_error(void);
size_t vlad_host_copy_error(char *text, size_t capacity);
void vlad_host_set_threads(int count);
void vlad_host_release(void);

#pragma GCC visibility pop
#endif
