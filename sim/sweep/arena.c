#include "sweep/arena.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct nz_arena_block {
    struct nz_arena_block *previous;
    max_align_t data[];
};

void *nz_arena_allocate(nz_arena *arena, int64_t count, size_t size) {
    struct nz_arena_block *block;
    if (ckd_mul(&size, size, count) || ckd_add(&size, size, sizeof *block) ||
        !(block = calloc(1, size)))
        return nullptr;
    block->previous = arena->last_block;
    arena->last_block = block;
    return block->data;
}

void nz_arena_free(nz_arena *arena) {
    for (struct nz_arena_block *block; (block = arena->last_block); free(block))
        arena->last_block = block->previous;
}

nz_status nz_arena_append(nz_arena *arena, void **array, int64_t *count, const void *item,
                          size_t size, nz_error *error) {
    char *items;
    memcpy(&items, array, sizeof items); /* the caller's pointer has another type */
    if ((*count & (*count - 1)) == 0) {  /* the capacity is a power of two */
        char *grown = nz_arena_allocate(arena, NZ_MAX(2 * *count, 1), size);
        if (!grown)
            return nz_out_of_memory(error);
        items = *count ? memcpy(grown, items, (size_t)*count * size) : grown;
        memcpy(array, &items, sizeof items);
    }
    memcpy(items + (size_t)(*count)++ * size, item, size);
    return NZ_OK;
}

nz_status nz_arena_print(nz_arena *arena, const char **string, nz_error *error, const char *format,
                         ...) {
    va_list arguments, copy;
    va_start(arguments, format);
    va_copy(copy, arguments);
    char *chars = nz_arena_allocate(arena, vsnprintf(nullptr, 0, format, copy) + INT64_C(1), 1);
    if (chars) {
        vsprintf(chars, format, arguments);
        *string = chars;
    }
    va_end(copy);
    va_end(arguments);
    return chars ? NZ_OK : nz_out_of_memory(error);
}

nz_status nz_arena_copy_text(nz_arena *arena, const nz_text *text, const char **string,
                             nz_error *error) {
    NZ_TRY(nz_check_text(text, error));
    return nz_arena_print(arena, string, error, "%s", nz_text_chars(text));
}
