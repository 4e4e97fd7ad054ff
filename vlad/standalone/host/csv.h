/* Writes a CSV file, in the same bytes as values/csv/writing.py, and likewise whole or not at all. */
#pragma once
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "numerals.h"
#include "values.h"

/* `levels` is null in a column of numbers. */
typedef struct {
    const double *reals;
    Text *levels;
} Column;

static void add_cell(Buffer *out, double x, const Text *levels) {
    if (isnan(x))
        add(out, levels ? "NA" : "NaN");
    else if (levels)
        add_text(out, levels[(size_t)x]);
    else if (isinf(x))
        add(out, x > 0 ? "Inf" : "-Inf");
    else if (x == 0 && signbit(x))
        add(out, "-0");
    else
        add_real(out, x);
}

static size_t count_of(Value list) {
    size_t count = 0;
    for (; is_pair(list); list = cdr(list)) count++;
    return count;
}

static Column column_of(Value column, Buffer *out) {
    if (!is_pair(column)) return (Column){elements_of(column), NULL};
    Text *levels = malloc((count_of(cdr(column)) + 1) * sizeof *levels), *next = levels;
    out->spoilt |= !levels;
    for (Value rest = cdr(column); levels && is_pair(rest); rest = cdr(rest)) *next++ = kind_of(car(rest))->cell;
    return (Column){elements_of(car(column)), levels};
}

/* `table` is as `%write-csv` takes it. */
static void add_table(Buffer *out, Value table) {
    if (!is_pair(table)) {
        size_t width = length_of(table, 1), count = length_of(table, 0) * width;
        for (size_t i = 0; i < count; i++) {
            add_cell(out, elements_of(table)[i], NULL);
            add(out, (i + 1) % width ? "," : "\n");
        }
        return;
    }
    Value first = cdr(car(table));
    size_t width = count_of(table), length = length_of(is_pair(first) ? car(first) : first, 0);
    Column *columns = malloc(width * sizeof *columns);
    out->spoilt |= !columns;
    if (!columns) return;
    for (size_t j = 0; j < width; j++, table = cdr(table)) {
        add_text(out, kind_of(car(car(table)))->cell);
        add(out, j + 1 < width ? "," : "\n");
        columns[j] = column_of(cdr(car(table)), out);
    }
    for (size_t i = 0; i < length && !out->spoilt; i++)
        for (size_t j = 0; j < width; j++) {
            add_cell(out, columns[j].reals[i], columns[j].levels);
            add(out, j + 1 < width ? "," : "\n");
        }
    for (size_t j = 0; j < width; j++) free(columns[j].levels);
    free(columns);
}

/* Gives 0, or the number of the error. */
static int write_and_close(int file, const Buffer *content) {
    int error = 0;
    for (size_t done = 0; !error && done < content->length;) {
        ssize_t count = write(file, content->bytes + done, content->length - done);
        if (count < 0) error = errno; else done += (size_t)count;
    }
    if (!error && fsync(file)) error = errno;
    if (close(file) && !error) error = errno;
    return error;
}

/* Of a path that is no link. Signals wait, so that no partial file is left. */
static int write_beside_and_rename(const char *path, const struct stat *old, const Buffer *content) {
    const char *slash = strrchr(path, '/');
    Buffer partial = {0};
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int file = -1, error = EEXIST;
    for (unsigned number = 0; error == EEXIST; number++) {
        partial.length = 0;
        add_bytes(&partial, path, slash ? (size_t)(slash - path) + 1 : 0);
        add_format(&partial, ".vlad-%ld-%u.partial", (long)getpid(), number);
        add_bytes(&partial, "", 1);
        if (!partial.spoilt) file = open(partial.bytes, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        error = partial.spoilt ? ENOMEM : file < 0 ? errno : 0;
    }
    if (!error) {
        if (old) fchmod(file, old->st_mode & 07777); /* Some file systems have no modes. */
        error = write_and_close(file, content);
        if (!error && rename(partial.bytes, path)) error = errno;
        if (error) unlink(partial.bytes);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    discard(&partial);
    return error;
}

/* Gives null, or why it failed. A NUL follows the path. */
static const char *replace_file(Text path, const Buffer *content) {
    if (strlen(path.bytes) < path.length) return strerror(EINVAL);
    struct stat old;
    bool exists = !stat(path.bytes, &old);
    if (exists && !S_ISREG(old.st_mode)) return "it is a folder or a device, and not a plain file";
    if (exists && access(path.bytes, W_OK)) return strerror(errno);
    char *real = realpath(path.bytes, NULL);
    int error = write_beside_and_rename(real ? real : path.bytes, exists ? &old : NULL, content);
    free(real);
    return error ? strerror(error) : NULL;
}
