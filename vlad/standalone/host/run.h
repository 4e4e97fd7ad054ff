/* Runs one unit, and performs its effects.

   A unit that deoptimises starts again as its next version. As in values/replay.py, that run is given
   the same input, and skips the lines that are already out. */
#pragma once
#include "csv.h"
#include "faults.h"
#include "lapack.h"
#include "report.h"
#include "workspace.h"

/* The console. An executable and a library each define these. */
static void write_line(const Buffer *line);
static int read_byte(void);

#define UNSUITED "this was built for a processor with instructions that this one lacks; build it with --cpu generic"
#define NO_MEMORY "out of memory"

/* After a failure, `text` is the report. Whoever makes a run must discard it. */
typedef struct {
    Workspace *space;
    const Unit *unit;
    const Version *version;
    int status;
    bool deoptimised, remembers, about_arguments, advised;
    Buffer text, remembered;
    size_t replayed, lines_out, lines_to_skip;
} Run;

static void run_out_of_memory(Run *run) {
    double size = (double)run->space->limit;
    int scale = 0;
    for (; size >= 1024 && scale < 4; scale++) size /= 1024;
    discard(&run->text);
    add_text(&run->text, vlad_host_program.out_of_memory[0]);
    add_format(&run->text, "%.4g%.*s", size, scale > 0, &" KMGT"[scale]);
    add_text(&run->text, vlad_host_program.out_of_memory[1]);
    run->status = VLAD_OUT_OF_MEMORY;
}

static void put_line(Run *run) {
    add(&run->text, "\n");
    if (run->text.spoilt) {
        run_out_of_memory(run);
    } else if (run->lines_to_skip) {
        run->lines_to_skip--;
    } else {
        run->lines_out++;
        write_line(&run->text);
    }
}

/* Where the last character of the token starts, if Python would split there or drop it as a byte order mark. */
static bool ends_in_space(const Buffer *token, size_t *start) {
    const unsigned char *end = (const unsigned char *)token->bytes + token->length;
    unsigned code = end[-1], size = code < 0x80;
    if (!size && token->length >= 2 && end[-2] == 0xC2) size = 2;
    if (!size && token->length >= 3 && end[-3] >> 4 == 0xE)
        size = 3, code = (end[-3] & 0xFu) << 12 | (end[-2] & 0x3Fu) << 6 | (code & 0x3F);
    *start = token->length - size;
    if (size == 1) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
    if (size == 2) return code == 0x85 || code == 0xA0;
    return size && ((code >= 0x2000 && code <= 0x200A) || code == 0x1680 || code == 0x2028 || code == 0x2029 ||
                    code == 0x202F || code == 0x205F || code == 0x3000 || (code == 0xFEFF && !*start));
}

static void read_token(Buffer *token) {
    for (int byte; (byte = read_byte()) != EOF;) {
        size_t start;
        add_bytes(token, &(char){(char)byte}, 1);
        if (token->spoilt || (ends_in_space(token, &start) && (token->length = start))) return;
    }
}

static void refuse_token(Buffer *out, const char *token, const char *end) {
    add_text(out, vlad_host_program.bad_real[0]);
    size_t start = out->length;
    add(out, "\"");
    for (; token < end; token++) {
        if (*token == '"' || *token == '\\') add(out, "\\");
        add_bytes(out, token, 1);
    }
    add(out, "\"");
    cut_short(out, start, BRIEF_WIDTH);
    add_text(out, vlad_host_program.bad_real[1]);
}

static void read_real(Run *run, int64_t *leaf) {
    if (run->replayed < run->remembered.length) {
        memcpy(leaf, run->remembered.bytes + run->replayed, sizeof *leaf);
        run->replayed += sizeof *leaf;
        return;
    }
    Buffer token = {0};
    double real;
    read_token(&token);
    size_t length = token.length;
    add_bytes(&token, "", 1);
    if (!token.spoilt && parse_real(token.bytes, token.bytes + length, &real)) {
        memcpy(leaf, &real, sizeof real);
        if (run->remembers) add_bytes(&run->remembered, leaf, sizeof *leaf);
        run->replayed = run->remembered.length;
    } else {
        run->status = VLAD_ERROR;
        if (length)
            refuse_token(&run->text, token.bytes, token.bytes + length);
        else
            add_text(&run->text, vlad_host_program.end_of_input);
    }
    if (token.spoilt || run->remembered.spoilt) run_out_of_memory(run);
    discard(&token);
}

/* Goes back to a place that this gave, or stays if it is negative. From now on input is remembered. */
static void seek(Run *run, int64_t *leaf) {
    size_t before = run->replayed;
    if (*leaf >= 0) run->replayed = (size_t)*leaf;
    run->remembers = true;
    *leaf = (int64_t)before;
}

/* There is a table for each path and column that can get here. Compiled code never updates what an effect gave it,
   so it reads the pool itself. */
static void read_table(Run *run, int64_t path, int64_t column, int64_t *leaves) {
    const Table *table = vlad_host_program.tables;
    while (table->path != path || table->column != column) table++;
    if (table->problem.bytes) {
        add_text(&run->text, table->problem);
        run->status = VLAD_ERROR;
        return;
    }
    leaves[0] = table->elements;
    for (int axis = 0; axis < table->rank; axis++) leaves[axis + 1] = (int64_t)table->lengths[axis];
}

/* It counts as a line, so a new start does not write it again. */
static void write_csv(Run *run, Value request) {
    if (run->lines_to_skip) {
        run->lines_to_skip--;
        return;
    }
    run->lines_out++;
    Text path = kind_of(car(request))->bare;
    Buffer content = {0};
    add_table(&content, car(cdr(request)));
    const char *problem = content.spoilt ? NULL : replace_file(path, &content);
    if (content.spoilt) run_out_of_memory(run);
    if (problem) {
        add(&run->text, "cannot write ");
        add_text(&run->text, path);
        add(&run->text, ": ");
        add(&run->text, problem);
        run->status = VLAD_ERROR;
    }
    discard(&content);
}

/* Compiled code calls this at each effect, and goes on only if it gives 0. */
static int32_t perform(int64_t number, int64_t *context, char *heap) {
    Run *run = (Run *)(intptr_t)context[-1];
    if (!run) return 1; /* A worker cannot tell whether another would have failed first. */
    const Effect *site = &run->version->effects[number];
    int64_t *leaves = context + WORD_EXCHANGE;
    run->text.length = 0;
    switch (site->action) {
    case ACTION_DEOPTIMISE: run->deoptimised = true; return 1;
    case ACTION_READ: read_real(run, leaves); break;
    case ACTION_SEEK: seek(run, leaves); break;
    case ACTION_TABLE: {
        Value request = value_at(site, 0, leaves, heap);
        read_table(run, car(request).tag, car(cdr(request)).tag, leaves);
        break;
    }
    case ACTION_FIELDS:
        read_table(run, car(value_at(site, 0, leaves, heap)).tag, TAG_NIL, leaves);
        leaves[3] = 0; /* The code was made for the one schema that the file had. */
        break;
    case ACTION_WRITE_CSV: write_csv(run, value_at(site, 0, leaves, heap)); break;
    case ACTION_WRITE:
        add_value(&run->text, value_at(site, 0, leaves, heap), SIZE_MAX);
        put_line(run);
        break;
    case ACTION_PRINT:
        add_items(&run->text, value_at(site, 0, leaves, heap), SIZE_MAX);
        put_line(run);
        break;
    case ACTION_ERROR:
        add_raised(&run->text, site, value_at(site, 0, leaves, heap));
        run->about_arguments = site->about_arguments;
        return run->status = VLAD_ERROR;
    case ACTION_FAIL:
        run->about_arguments = add_failure(&run->text, site, leaves, heap);
        run->advised = site->advised;
        return run->status = VLAD_ERROR;
    }
    return run->status;
}

static void explain_fault(Run *run) {
    const int64_t *context = run->space->context;
    run->text.length = 0;
    if (run->deoptimised) {
        add_text(&run->text, run->unit->stuck);
        run->status = VLAD_ERROR;
    } else if (context[WORD_TRAP] == TRAP_DEPTH) {
        add_text(&run->text, vlad_host_program.too_deep[0]);
        add_format(&run->text, "%lld", (long long)context[WORD_MAX_DEPTH]);
        add_text(&run->text, vlad_host_program.too_deep[1]);
        run->status = VLAD_TOO_DEEP;
    } else {
        run_out_of_memory(run);
    }
}

/* Writes the arguments of a run, or sets its status. */
typedef void Feed(Run *run, const void *arguments);

static bool run_version(Run *run, const Version *version, Feed *feed, const void *arguments) {
    Workspace *space = run->space;
    int64_t *context = space->context;
    run->version = version;
    run->deoptimised = false;
    run->lines_to_skip = run->lines_out;
    run->replayed = 0;
    context[-1] = (intptr_t)run;
    context[WORD_TOP] = space->base;
    context[WORD_NEXT_COLLECTION] = context[WORD_TRAP] = context[WORD_TRACE_COUNT] = 0;
    space->loans.count = 0;
    if (feed) feed(run, arguments);
    if (run->status || !version->entry) return !run->status;
    char *stack_top = space->stack.start + space->stack.bytes;
    hold_library(context, 1);
    bool failed = vlad_host_on_stack(context, space->heap.start, version->entry, stack_top);
    hold_library(context, -1);
    run->deoptimised |= failed && context[WORD_TRAP] == TRAP_WORKER;
    return !failed;
}

/* Gives the status. After VLAD_OK the result is there for `result_of`. */
static int run_unit(Run *run, Feed *feed, const void *arguments) {
    const Unit *unit = run->unit;
    const Version *const *version = unit->versions;
    bool done;
    do {
        run->remembers = version[1];
        done = run_version(run, *version++, feed, arguments);
    } while (run->deoptimised && *version);
    if (run->remembered.bytes) discard(&run->remembered);
    if (done) return VLAD_OK;
    if (!run->status) explain_fault(run);
    make_report(&run->text, run->advised, run->about_arguments, unit, run->version, run->space->context);
    return run->status;
}

static Value result_of(const Run *run) {
    return view(run->version->result, run->space->context + WORD_EXCHANGE, run->space->heap.start);
}
