#include "options.h"

#include "terminal.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 1024 };

static const char help[] =
    "usage: tilesan-replay [OPTIONS] FILE\n"
    "\n"
    "Run a launch that `tilesan run --capture DIR` has saved, and report on it.\n"
    "\n"
    "options:\n"
    "  -h, --help       show this help and exit\n"
    "  --json [REPORT]  also write the report as JSON, to REPORT or else to standard output\n"
    "  --threads N      run on N threads (default: one per processor)\n"
    "  --keep-going, --no-keep-going\n"
    "                   whether to drop a bad access and go on (default: as captured)\n"
    "  --strict, --no-strict\n"
    "                   whether warnings fail the run (default: as captured)\n"
    "\n"
    "The exit status is 86 if an error was found, else 87 if the launch could not be checked,\n"
    "else 0. It is 2 if FILE cannot be replayed.\n";

static bool is_flag(const char *word) {
    return word[0] == '-' && word[1];
}

// Whether the word is `flag` or `flag=value`. The value may be the next word instead, or NULL.
static bool takes(char ***word, const char *flag, const char **value) {
    size_t length = strlen(flag);
    const char *given = **word, *next = (*word)[1];
    if (strncmp(given, flag, length) != 0 || (given[length] && given[length] != '='))
        return false;
    *value = given[length] ? given + length + 1 : next && !is_flag(next) ? *++*word : NULL;
    return true;
}

static bool chooses(const char *word, const char *name, Choice *choice) {
    bool is_off = strncmp(word, "--no-", strlen("--no-")) == 0;
    if (strncmp(word, "--", 2) != 0 || strcmp(word + (is_off ? strlen("--no-") : 2), name) != 0)
        return false;
    *choice = is_off ? OFF : ON;
    return true;
}

// 0 if it is not one.
static int thread_count(const char *text) {
    char *end = NULL;
    long count = text && isdigit((unsigned char)*text) ? strtol(text, &end, 10) : 0;
    return end && !*end && count <= MOST_THREADS ? (int)count : 0;
}

// Returns what is wrong with it, or NULL.
static const char *read_flag(char ***word, Options *options) {
    const char *value;
    if (takes(word, "--json", &value)) {
        options->json = value ? value : "-";
        return NULL;
    }
    if (takes(word, "--threads", &value)) {
        options->threads = thread_count(value);
        return options->threads ? NULL : "the number of threads must be from 1 to 1024";
    }
    if (chooses(**word, "strict", &options->strict) ||
        chooses(**word, "keep-going", &options->keep_going))
        return NULL;
    return "there is no such option; see --help";
}

bool read_options(char **words, Options *options, int *status) {
    bool reads_flags = true;
    for (char **word = words; *word; word++) {
        const char *given = *word, *problem = NULL;
        if (!reads_flags || !is_flag(given)) {
            problem = options->capture ? "only one capture is replayed at a time" : NULL;
            options->capture = given;
        } else if (strcmp(given, "--") == 0) {
            reads_flags = false;
        } else if (strcmp(given, "--help") == 0 || strcmp(given, "-h") == 0) {
            fputs(help, stdout);
            *status = 0;
            return false;
        } else {
            problem = read_flag(&word, options);
        }
        if (problem) {
            *status = complain(given, problem);
            return false;
        }
    }
    // In `--json FILE` alone, that file is the capture.
    if (!options->capture && options->json && strcmp(options->json, "-") != 0) {
        options->capture = options->json;
        options->json = "-";
    }
    if (!options->capture)
        *status = complain("give a capture", "tilesan-replay [OPTIONS] FILE; see --help");
    return options->capture;
}
