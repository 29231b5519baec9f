// The part of XLA's foreign function interface that the handler uses. Within a major version XLA
// only adds to the ends of these structures, so each is declared as far as we read it.
#ifndef TS_XLA_ABI_H
#define TS_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { TS_XLA_MAJOR = 0, TS_XLA_MINOR = 3 };
enum { TS_XLA_INSTANTIATE = 0, TS_XLA_EXECUTE = 3 };
enum { TS_XLA_METADATA_QUERY = 1, TS_XLA_SCALAR = 3, TS_XLA_ABORTED = 10 };

typedef struct TsXlaError TsXlaError;
typedef struct TsXlaFuture TsXlaFuture;

// Starts nearly every structure.
typedef struct {
    size_t size;
    void *extensions;
} TsXlaHead;

typedef struct {
    TsXlaHead head;
    int major, minor;
} TsXlaVersion;

typedef struct {
    size_t size;
    TsXlaVersion version;
    uint32_t traits;
    int64_t state_type;
} TsXlaMetadata;

typedef struct {
    size_t size;
    int kind;
    void *next;
    TsXlaMetadata *metadata;
} TsXlaQuery;

typedef struct {
    TsXlaHead head;
    int dtype;
    void *data;
    int64_t rank;
    const int64_t *sizes;
} TsXlaBuffer;

typedef struct {
    TsXlaHead head;
    int64_t count;
    const int *kinds;
    TsXlaBuffer *const *items;
} TsXlaBuffers;

typedef struct {
    int dtype;
    const void *value;
} TsXlaScalar;

typedef struct {
    TsXlaHead head;
    int64_t count;
    const int *kinds;
    const void *names;
    const TsXlaScalar *const *items; // in the order of their names
} TsXlaAttributes;

typedef struct {
    TsXlaHead head;
    const char *message;
    int code;
} TsXlaNewError;

typedef struct {
    TsXlaHead head;
    void (*destroy)(void *state);
} TsXlaTypeInfo;

typedef struct {
    TsXlaHead head;
    const char *name;
    size_t name_length;
    int64_t *type;
    const TsXlaTypeInfo *info;
} TsXlaNewType;

typedef struct {
    TsXlaHead head;
    void *context;
    int stage;
    int64_t *type;
    void *state;
} TsXlaState;

typedef struct {
    TsXlaHead head;
    TsXlaFuture *future;
} TsXlaAtFuture;

typedef struct {
    TsXlaHead head;
    TsXlaVersion version;
    const void *internal;
    TsXlaError *(*create_error)(TsXlaNewError *);
    void (*unused_before_types[4])(void);
    TsXlaError *(*register_type)(TsXlaNewType *);
    void (*unused_before_state)(void);
    TsXlaError *(*set_state)(TsXlaState *);
    TsXlaError *(*get_state)(TsXlaState *);
    void (*unused_before_futures[4])(void);
    TsXlaError *(*create_future)(TsXlaAtFuture *);
    TsXlaError *(*complete_future)(TsXlaAtFuture *);
} TsXlaApi;

typedef struct {
    TsXlaHead head;
    const TsXlaApi *api;
    void *context;
    int stage;
    TsXlaBuffers operands, results;
    TsXlaAttributes attributes;
    TsXlaFuture *future; // set by a handler that returns before its results are ready
} TsXlaFrame;

#define TS_XLA_HEAD(type) .head = {.size = sizeof(type)}

#endif
