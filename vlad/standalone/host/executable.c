/* The host of a stand-alone executable: runs each top-level form in order.

   It keeps its own buffer for output, which the handler of Ctrl-C can safely write out before it exits. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

#include "options.h"
#include "run.h"

enum { INTERRUPTED = 130, PIPE_CLOSED = 141 };

static const char *command = "program";
static bool to_terminal;
static char waiting[1 << 13];
static atomic_int waiting_bytes;

static void give_up(const char *what, const char *why) {
    fprintf(stderr, "%s: error: %s%s\n", command, what, why);
    exit(1);
}

static bool write_all(const char *bytes, size_t count) {
    while (count) {
        ssize_t written = write(STDOUT_FILENO, bytes, count);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) bytes += written, count -= (size_t)written;
    }
    return true;
}

static void write_or_stop(const char *bytes, size_t count) {
    if (write_all(bytes, count)) return;
    if (errno == EPIPE || errno == EBADF) exit(PIPE_CLOSED);
    give_up("input or output failed: ", strerror(errno));
}

static void flush_output(void) { write_or_stop(waiting, (size_t)atomic_exchange(&waiting_bytes, 0)); }

static void write_line(const Buffer *line) {
    if (line->length > sizeof waiting - (size_t)waiting_bytes) flush_output();
    if (to_terminal || line->length > sizeof waiting) {
        write_or_stop(line->bytes, line->length);
    } else {
        memcpy(waiting + waiting_bytes, line->bytes, line->length);
        waiting_bytes += (int)line->length;
    }
}

static int read_byte(void) {
    static unsigned char input[1 << 16];
    static ssize_t next, count;
    if (next == count) {
        flush_output(); /* Whoever writes the input may be waiting to see the output. */
        next = 0;
        count = read(STDIN_FILENO, input, sizeof input);
        if (count < 0 && errno != EBADF) give_up("input or output failed: ", strerror(errno));
        if (count <= 0) return count = 0, EOF;
    }
    return input[next++];
}

/* If this blocks on a full pipe, a second Ctrl-C enters it again and finds nothing to write. */
static void interrupt(int signal_number) {
    (void)signal_number;
    write_all(waiting, (size_t)atomic_exchange(&waiting_bytes, 0));
    _exit(INTERRUPTED);
}

static void handle_signals(void) {
    struct sigaction inherited;
    sigaction(SIGINT, NULL, &inherited);
    if (inherited.sa_handler != SIG_IGN)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_NODEFER}, NULL);
    signal(SIGPIPE, SIG_IGN);
}

/* Leaves the value of a define where later forms look for it. */
static void keep_value(const Run *run) {
    const Version *version = run->version;
    Workspace *space = run->space;
    for (int leaf = 0; version->homes && leaf < version->result->width; leaf++)
        *(int64_t *)(space->heap.start + version->homes[leaf]) = space->context[WORD_EXCHANGE + leaf];
    if (version->flag) *(int64_t *)(space->heap.start + version->flag) = 1;
    if (version->keeps_heap) space->base = space->context[WORD_TOP];
}

static bool run_form(Workspace *space, const Unit *unit) {
    Run run = {.space = space, .unit = unit};
    if (run_unit(&run, NULL, NULL) == VLAD_OK) {
        keep_value(&run);
        if (unit->printed && result_of(&run).tag != TAG_VOID) {
            run.text.length = 0;
            add_value(&run.text, result_of(&run), SIZE_MAX);
            put_line(&run);
        }
    }
    flush_output();
    if (run.status) {
        add(&run.text, "\n");
        if (run.text.spoilt) give_up(NO_MEMORY, "");
        fwrite(run.text.bytes, 1, run.text.length, stderr);
    }
    discard(&run.text);
    return !run.status;
}

int main(int count, char **words) {
    const Program *program = &vlad_host_program;
    if (count) command = *words++;
    Limits limits = read_options(command, words);
    if (!program->suits_processor()) give_up(UNSUITED, "");
    to_terminal = isatty(STDOUT_FILENO);
    handle_signals();

    Workspace space = {0};
    if (!open_workspace(&space, limits, perform)) give_up(NO_MEMORY, "");
    allow_threads(&space, limits.threads);
    size_t done = 0;
    while (done < program->unit_count && run_form(&space, &program->units[done])) done++;
    close_workspace(&space);
    return done < program->unit_count;
}
