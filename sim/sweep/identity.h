/* Hashes of everything that a point's results depend on, so that stale results are never reused. */
#ifndef NZ_SWEEP_IDENTITY_H
#define NZ_SWEEP_IDENTITY_H

#include "sweep/experiment.h"

/* Adds a line with a stored tensor's hash, type, shape and name. */
nz_status nz_add_input_line(nz_text *text, const nz_input *input, nz_error *error);

/* Covers the task's name, settings and inputs. */
nz_status nz_hash_task(const nz_task *task, bool is_comparison, int64_t *hash, nz_error *error);

/* A cache of plugin hashes. Zero-initialise before use, and free the arena. */
typedef struct {
    nz_arena arena;
    struct nz_plugin_hash *items;
    int64_t count;
} nz_plugin_hashes;

/* Covers the canonical specs, the code of the plugins that they name, and numzoo's version. */
nz_status nz_hash_roles(nz_plugin_hashes *plugins, const nz_roles *roles, int64_t *hash,
                        nz_error *error);

#endif
