#include "files.h"

#include <tilesan.h>

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAGIC_BYTES = sizeof TILESAN_CAPTURE_MAGIC - 1, FIRST_READ_BYTES = 1 << 16 };

static bool has_magic(const char *bytes, size_t length) {
    return length >= MAGIC_BYTES && memcmp(bytes, TILESAN_CAPTURE_MAGIC, MAGIC_BYTES) == 0;
}

static char *read_stream(FILE *stream, size_t *length) {
    char *bytes = NULL;
    *length = 0;
    for (size_t room = FIRST_READ_BYTES;; room *= 2) {
        room = room > TILESAN_MOST_CAPTURE_BYTES ? TILESAN_MOST_CAPTURE_BYTES + 1 : room;
        char *larger = realloc(bytes, room);
        if (!larger)
            break;
        bytes = larger;
        *length += fread(bytes + *length, 1, room - *length, stream);
        if (ferror(stream))
            break;
        if (*length < room || room > TILESAN_MOST_CAPTURE_BYTES || !has_magic(bytes, *length))
            return bytes;
    }
    free(bytes);
    return NULL;
}

char *read_capture(const char *path, size_t *length) {
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return NULL;
    char *bytes = read_stream(stream, length);
    int cause = errno;
    fclose(stream);
    errno = cause;
    return bytes;
}

bool is_capture(const char *path) {
    struct stat status;
    char start[MAGIC_BYTES];
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!stream)
        return false;
    size_t length = fread(start, 1, sizeof start, stream);
    fclose(stream);
    return has_magic(start, length);
}

static bool write_and_close(FILE *stream, const char *text) {
    if (!stream)
        return false;
    bool is_written = fputs(text, stream) >= 0;
    return fclose(stream) == 0 && is_written;
}

static bool replace(const char *path, const char *text, mode_t mode) {
    char draft[PATH_MAX];
    const char *name = strrchr(path, '/');
    int folder = name ? (int)(name - path) + 1 : 0;
    if (snprintf(draft, sizeof draft, "%.*s.tilesan-XXXXXX", folder, path) >= (int)sizeof draft) {
        errno = ENAMETOOLONG;
        return false;
    }
    int descriptor = mkstemp(draft);
    if (descriptor < 0)
        return false;
    fchmod(descriptor, mode);
    if (write_and_close(fdopen(descriptor, "w"), text) && rename(draft, path) == 0)
        return true;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

static bool is_open_as(FILE *stream, const struct stat *file) {
    struct stat own;
    return fstat(fileno(stream), &own) == 0 && own.st_dev == file->st_dev &&
           own.st_ino == file->st_ino;
}

static bool write_to(FILE *stream, const char *text) {
    return fputs(text, stream) >= 0 && fflush(stream) == 0;
}

bool write_whole(const char *path, const char *text) {
    struct stat old;
    char target[PATH_MAX];
    if (strcmp(path, "-") == 0)
        return write_to(stdout, text);
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace(path, text, 0666 & ~mask);
    }
    if (is_open_as(stdout, &old) || is_open_as(stderr, &old))
        return write_to(is_open_as(stdout, &old) ? stdout : stderr, text);
    if (!S_ISREG(old.st_mode))
        return write_and_close(fopen(path, "w"), text);
    return access(path, W_OK) == 0 && realpath(path, target) &&
           replace(target, text, old.st_mode & 0777);
}
