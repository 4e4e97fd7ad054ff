/* The command line of an executable: the limits that vlad run takes, spelled as cli/options.py has them. */
#pragma once
#include "numerals.h"

static int64_t parse_count(const char *text, double most) {
    double count;
    if (!parse_decimal(text, text + strlen(text), &count)) return 0;
    return count >= 1 && count <= most && count == floor(count) ? (int64_t)count : 0;
}

static int64_t parse_size(const char *text) {
    static const char units[] = "kmgt";
    char *end;
    double size = strtod(text, &end);
    end += *end == ' ';
    const char *unit = *end ? strchr(units, lower(*end)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end += 1 + (lower(end[1]) == 'i');
    }
    end += lower(*end) == 'b';
    return !*end && size >= 1 && size < 0x1p63 ? (int64_t)size : 0;
}

static void refuse_option(const char *command, const char *option, const char *needs, const char *text) {
    fprintf(stderr, "%s: error: %s needs %s, but got '%s'\n", command, option, needs, text);
    exit(2);
}

static void show_usage(FILE *to, const char *command) {
    fprintf(to, "usage: %s [--threads N] [--max-depth CALLS] [--max-memory SIZE]\n", command);
}

/* The value, if the next word is this option. */
static const char *take_option(char ***words, const char *option) {
    size_t length = strlen(option);
    const char *word = **words;
    if (strncmp(word, option, length) || (word[length] && word[length] != '=')) return NULL;
    return word[length] ? word + length + 1 : (*words)[1] ? *++*words : "";
}

static Limits read_options(const char *command, char **words) {
    static const char thread_count[] = "a whole number from 1 to 999999";
    Limits limits = vlad_host_program.limits;
    const char *text = getenv("VLAD_THREADS");
    if (text && *text && !(limits.threads = parse_count(text, 999999)))
        refuse_option(command, "VLAD_THREADS, which stands for --threads,", thread_count, text);
    for (; *words; words++) {
        if ((text = take_option(&words, "--threads"))) {
            if (!(limits.threads = parse_count(text, 999999))) refuse_option(command, "--threads", thread_count, text);
        } else if ((text = take_option(&words, "--max-depth"))) {
            if (!(limits.depth = parse_count(text, 1e9)))
                refuse_option(command, "--max-depth", "a whole number from 1 to 1e9", text);
        } else if ((text = take_option(&words, "--max-memory"))) {
            if (!(limits.memory = parse_size(text)))
                refuse_option(command, "--max-memory", "a size such as 512M or 4G", text);
        } else if (!strcmp(*words, "--help") || !strcmp(*words, "-h")) {
            show_usage(stdout, command);
            exit(0);
        } else {
            show_usage(stderr, command);
            fprintf(stderr, "%s: error: unrecognized argument: %s\n", command, *words);
            exit(2);
        }
    }
    return limits;
}
