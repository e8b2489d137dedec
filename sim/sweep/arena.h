/* An arena allocator: memory that lives as long as its owner, and is freed all at once. */
#ifndef NZ_SWEEP_ARENA_H
#define NZ_SWEEP_ARENA_H

#include "base/text.h"

/* Zero-initialise before use. */
typedef struct {
    struct nz_arena_block *last_block;
} nz_arena;

/* Returns `count` zeroed items, or nullptr if memory ran out. `count` may be 0. */
void *nz_arena_allocate(nz_arena *arena, int64_t count, size_t size);
void nz_arena_free(nz_arena *arena);

/* The same for an array of the pointer's type, with a status. */
#define NZ_ALLOCATE(arena, pointer, count, error)                                                  \
    (((pointer) = nz_arena_allocate(arena, count, sizeof *(pointer))) ? NZ_OK                      \
                                                                      : nz_out_of_memory(error))

/* Appends `*item` to an array that was built by appending alone. This may move the array. */
nz_status nz_arena_append(nz_arena *arena, void **array, int64_t *count, const void *item,
                          size_t size, nz_error *error);
#define NZ_APPEND(arena, array, count, item, error)                                                \
    nz_arena_append(arena, (void **)&(array), &(count), item, sizeof *(array), error)

nz_status nz_arena_print(nz_arena *arena, const char **string, nz_error *error, const char *format,
                         ...) NZ_PRINTF(4, 5);

/* Fails if `text` is incomplete. */
nz_status nz_arena_copy_text(nz_arena *arena, const nz_text *text, const char **string,
                             nz_error *error);

#endif
