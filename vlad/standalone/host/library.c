/* The host of a C library. A call borrows a workspace that no other thread is using, and leaves it warm.

   Workspaces belong to the library and not to threads, so a thread's end needs no hook, which dlclose would strand. */
#define _GNU_SOURCE
#include <stdatomic.h>

#include "arguments.h"
#include "results.h"
#include "run.h"

enum { SLOTS = 256, ERROR_BYTES = 8192 };

static struct Slot {
    _Alignas(CACHE_LINE) atomic_bool busy;
    Workspace space;
} slots[SLOTS];

static atomic_llong chosen_threads, usual_threads;
static _Thread_local unsigned last_slot;
static _Thread_local char last_error[ERROR_BYTES];

static void write_line(const Buffer *line) { fwrite(line->bytes, 1, line->length, stdout); }

static int read_byte(void) { return getchar(); }

static bool claim(struct Slot *slot) { return !atomic_exchange_explicit(&slot->busy, true, memory_order_acquire); }

static void vacate(struct Slot *slot) { atomic_store_explicit(&slot->busy, false, memory_order_release); }

static struct Slot *claim_any(void) {
    if (claim(&slots[last_slot])) return &slots[last_slot];
    for (unsigned index = 0; index < SLOTS; index++)
        if (claim(&slots[index])) return &slots[last_slot = index];
    return NULL;
}

/* As many whole characters as fit before a NUL. */
static size_t copy_text(Text text, char *to, size_t capacity) {
    if (!to || !capacity) return 0;
    if (text.length >= capacity)
        for (text.length = capacity - 1; text.length && continues_character(text.bytes[text.length]);) text.length--;
    memcpy(to, text.bytes, text.length);
    to[text.length] = 0;
    return text.length;
}

static int fail(int status, Buffer *text) {
    Text message = text->spoilt ? (Text){NO_MEMORY, strlen(NO_MEMORY)} : (Text){text->bytes, text->length};
    copy_text(message, last_error, ERROR_BYTES);
    discard(text);
    return status;
}

static int refuse(int status, const char *subject, const char *complaint) {
    Buffer text = {0};
    add(&text, subject);
    add(&text, complaint);
    return fail(status, &text);
}

static int check_arguments(const Input *inputs, const Output *outputs) {
    for (const Input *input = inputs; input->name; input++) {
        for (int axis = 0; axis < input->rank; axis++)
            if (input->lengths[axis] > PTRDIFF_MAX)
                return refuse(VLAD_BAD_ARGUMENT, input->name, " has a negative length");
        if (!input->reals && volume(input->rank, input->lengths))
            return refuse(VLAD_BAD_ARGUMENT, input->name, " is a null pointer");
    }
    for (const Output *output = outputs; output->name; output++) {
        if (output->capacity > PTRDIFF_MAX) return refuse(VLAD_BAD_ARGUMENT, output->name, " has a negative capacity");
        if (!output->to && output->capacity) return refuse(VLAD_BAD_ARGUMENT, output->name, " is a null pointer");
    }
    return VLAD_OK;
}

typedef struct {
    const Input *inputs;
    const Output *outputs;
} Arguments;

/* Whether an output overlaps this array. If it were borrowed, one result could overwrite what another still needs. */
static bool is_overwritten(const Input *array, const Output *outputs) {
    uintptr_t start = (uintptr_t)array->reals, end = start + sizeof(double) * volume(array->rank, array->lengths);
    for (const Output *output = outputs; output->name; output++) {
        uintptr_t to = (uintptr_t)output->to;
        if (to < end && (to >= start || (start - to) / sizeof(double) < output->capacity)) return true;
    }
    return false;
}

static void feed(Run *run, const void *given) {
    const Arguments *arguments = given;
    int64_t *leaves = run->space->context + WORD_EXCHANGE;
    for (const Input *input = arguments->inputs; input->name && !run->status; input++) {
        if (!input->rank)
            memcpy(leaves, input->reals, input->count * sizeof(double));
        else if (!push_array(run->space, input, !is_overwritten(input, arguments->outputs), leaves))
            run_out_of_memory(run);
        leaves += input->rank ? (size_t)input->rank + 1 : input->count;
    }
}

static int warm_up(Workspace *space) {
    const Program *program = &vlad_host_program;
    if (!program->suits_processor()) return refuse(VLAD_ERROR, UNSUITED, "");
    const char *text = getenv("VLAD_THREADS");
    long long threads = text ? strtoll(text, NULL, 10) : 0;
    usual_threads = threads > 0 ? threads : program->limits.threads;
    return open_workspace(space, program->limits, perform) ? VLAD_OK : refuse(VLAD_OUT_OF_MEMORY, NO_MEMORY, "");
}

static int call_in(Workspace *space, const Unit *unit, const Input *inputs, const Output *outputs) {
    int status = space->context ? VLAD_OK : warm_up(space);
    if (status) return status;
    long long threads = chosen_threads;
    allow_threads(space, threads > 0 ? threads : usual_threads);
    Run run = {.space = space, .unit = unit};
    if (!(status = run_unit(&run, feed, &(Arguments){inputs, outputs}))) {
        run.text.length = 0;
        status = deliver(result_of(&run), outputs, &run.text);
    }
    if (status) return fail(status, &run.text);
    if (run.text.bytes) discard(&run.text);
    return VLAD_OK;
}

int vlad_host_call(size_t unit, const Input *inputs, const Output *outputs) {
    int status = check_arguments(inputs, outputs);
    if (status) return status;
    struct Slot *slot = claim_any();
    Workspace spare = {0}, *space = slot ? &slot->space : &spare;
    status = call_in(space, &vlad_host_program.units[unit], inputs, outputs);
    /* A call that met a limit may have used a great many pages. */
    if (!slot || status == VLAD_OUT_OF_MEMORY || status == VLAD_TOO_DEEP) close_workspace(space);
    if (slot) vacate(slot);
    return status;
}

const char *vlad_host_last_error(void) { return last_error; }

size_t vlad_host_copy_error(char *text, size_t capacity) {
    return copy_text((Text){last_error, strlen(last_error)}, text, capacity);
}

void vlad_host_set_threads(int count) { chosen_threads = count; }

__attribute__((destructor)) void vlad_host_release(void) {
    for (struct Slot *slot = slots; slot < slots + SLOTS; slot++)
        if (claim(slot)) {
            if (slot->space.context) close_workspace(&slot->space);
            vacate(slot);
        }
}
