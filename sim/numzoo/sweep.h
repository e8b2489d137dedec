/* Experiments, comparisons and their results. These calls use HDF5, so make one at a time. */
#ifndef NUMZOO_SWEEP_H
#define NUMZOO_SWEEP_H

#include "numzoo/checkpoint.h"
#include "numzoo/device.h"
#include "numzoo/workload.h"

/* Workloads, formats and seeds, checked against each other and ready to run. */
typedef struct nz_experiment nz_experiment;

/* Reads an experiment file. Paths in it are relative to its directory. */
NZ_API nz_status nz_experiment_load(const char *path, nz_experiment **experiment, nz_error *error);

/* Reads YAML or JSON text. Paths in it are relative to `directory`, if that is not NULL. */
NZ_API nz_status nz_experiment_parse(const char *text, const char *directory,
                                     nz_experiment **experiment, nz_error *error);
NZ_API void nz_experiment_free(nz_experiment *experiment);

/* Refuses an experiment in which a format's axis or channels do not fit a tensor. A sweep records
 * such points as failed, and runs the rest. */
NZ_API nz_status nz_experiment_check_fit(const nz_experiment *experiment, nz_error *error);

/* Prints the workloads with their shapes, the formats, and the number of points. */
NZ_API void nz_print_plan(FILE *out, const nz_experiment *experiment);

/* A communicator for processes that share one sweep, such as MPI ranks. On rank 0 the two
 * functions are called from a second thread. They return no error: on failure they must abort
 * every rank. */
typedef struct {
    int rank, size;
    void (*send)(int to, const void *data, size_t size);
    /* Waits for a message from any rank, and returns it in a buffer from malloc. */
    void *(*receive)(int *from, size_t *size);
} nz_team;

/* Zero-initialised options keep the results in memory only. With an output, finished points are
 * also appended to OUTPUT.journal, and a run reuses those of earlier runs. The run is refused if
 * it would lose any of them, unless `force` or `update` is set. */
typedef struct {
    const char *output;    /* the HDF5 file to write, or NULL */
    bool save_outputs;     /* also store each point's output and reference; for sweeps */
    bool force;            /* replace the file, and reuse none of its points */
    bool update;           /* keep the file's points that this run has too, and drop the others */
    int64_t shard, shards; /* run only this part of a sweep, counting from 1; or both 0 */
    const nz_team *team;   /* for a sweep; every rank must make the same call; or NULL */
    /* Called on the calling thread before each point, and at the end. False stops the run. */
    bool (*progress)(void *context, int64_t done, int64_t total, const char *workload);
    /* Receives a line for each item that the run reused, skipped or inferred. */
    void (*notice)(void *context, const char *line);
    void *context;
} nz_run_options;

/* Prints estimates of the memory and time for the sweep, or for the options' shard. */
NZ_API nz_status nz_print_estimate(FILE *out, const nz_experiment *experiment,
                                   const nz_run_options *options, nz_error *error);

/* A table with a row for each point, in the order workload, format, seed. */
typedef struct nz_results nz_results;

/* A point that cannot be computed gets a row with its error message, and the others still run;
 * see nz_results_check. With several ranks, only rank 0 gets results or a failure; the others
 * get NULL. */
NZ_API nz_status nz_sweep(const nz_experiment *experiment, const nz_run_options *options,
                          nz_results **results, nz_error *error);

/* Joins every shard of one sweep. Of the options it reads `output`, `force` and `update`. */
NZ_API nz_status nz_merge(const char *const *paths, int64_t count, const nz_run_options *options,
                          nz_results **results, nz_error *error);

/* Formats over the tensors of one checkpoint. */
typedef struct {
    const char *path;              /* a tensor file or a model directory */
    const char *name;              /* a glob; NULL means every tensor */
    const nz_format_list *formats; /* NULL means the default zoo */
    uint64_t seed;
    const nz_axis_override *axis_overrides; /* else each tensor's reduction axis */
    int64_t axis_override_count;
    const nz_tensor_file *file; /* an open file to read instead of `path`, or NULL */
} nz_comparison;

/* Gives a row for each tensor and format. nz_print_table ranks the formats over all the tensors. */
NZ_API nz_status nz_compare(const nz_comparison *comparison, const nz_run_options *options,
                            nz_results **results, nz_error *error);

NZ_API nz_status nz_results_load(const char *path, nz_results **results, nz_error *error);
NZ_API void nz_results_free(nz_results *results);
NZ_API int64_t nz_results_count(const nz_results *results);

/* NZ_FAILED, with their number and the first one's reason, if any points failed. */
NZ_API nz_status nz_results_check(const nz_results *results, nz_error *error);

/* Returns NZ_FAILED, naming the shard, if the results are one shard of several. */
NZ_API nz_status nz_results_check_complete(const nz_results *results, nz_error *error);

/* One cell, by its column's name in the file. NaN or NULL if there is no such cell of that kind. */
NZ_API double nz_results_number(const nz_results *results, int64_t row, const char *column);
NZ_API const char *nz_results_text(const nz_results *results, int64_t row, const char *column);

/* As nz_check_output, and also refuses a results file, a journal, and the output of a run that has
 * not finished. The functions that save tensors, codes and bytes replace any file, so call this
 * first unless the user asked for that. */
NZ_API nz_status nz_check_overwrite(const char *output, nz_error *error);

/* Atomically writes codes and block parameters as an HDF5 file. */
NZ_API nz_status nz_quantized_save(const char *path, const nz_quantized *quantized,
                                   nz_error *error);
NZ_API nz_status nz_quantized_load(const char *path, nz_quantized *quantized, nz_error *error);

#endif
