/* An experiment: input tensors, the tasks that use them, format choices and seeds. It comes from a
 * YAML document, or is built by nz_compare. */
#ifndef NZ_SWEEP_EXPERIMENT_H
#define NZ_SWEEP_EXPERIMENT_H

#include "mase.h"
#include "plan/accumulator/accumulator.h"
#include "sweep/document.h"
#include "sweep/results.h"
#include "tensor/file.h"

/* A stored or generated tensor. */
typedef struct {
    const char *name; /* for results and random streams; under a glob, SOURCE/TENSOR */
    const nz_tensor *layout;
    const nz_distribution *distribution; /* nullptr for a stored tensor */
    const nz_tensor_file *file;          /* nullptr for a generated one */
    int64_t index;                       /* in the file */
} nz_input;

/* An entry under `tensors`: a range of the experiment's inputs. */
typedef struct {
    int64_t first, count;
    bool is_glob;
} nz_source;

/* A workload, for one match of its globs. */
typedef struct {
    const char *name;
    nz_workload workload;
    int operand_count, output_rank;
    /* The operands, then the bias if there is one, then nullptr. */
    const nz_input *inputs[NZ_MAX_OPERANDS + 2];
    uint64_t output_stream;
} nz_task;

/* A format for each role; or a MASE configuration, whose formats depend on the task. */
typedef struct {
    const char *label;
    nz_roles roles;
    bool is_single_spec; /* it applies to both input and weight */
    const nz_mase_config *mase;
} nz_choice;

struct nz_experiment {
    nz_arena arena;
    bool is_comparison; /* each task is a checkpoint's weight, which is measured in place */
    const char *name, *text;
    const char *path, *directory; /* either may be nullptr */
    int64_t *seeds, seed_count;
    const nz_tensor_file **files; /* each once */
    nz_input *inputs;
    nz_task *tasks;
    nz_choice *choices;
    int64_t file_count, input_count, task_count, choice_count;
    const nz_node *tensors; /* its keys name the sources */
    nz_source *sources;
    nz_format_list formats; /* owns the choices' formats */
    nz_accumulator_list accumulators;
    struct nz_spec_file *spec_files;
    int64_t spec_file_count;
};

/* Refuses a grid of more than NZ_MAX_POINT_COUNT points. */
static inline nz_status nz_check_point_count(double count, const nz_node *node, nz_error *error) {
    if (count > NZ_MAX_POINT_COUNT)
        return nz_reject_node(node, error,
                              "the grid has at least %.0f points, which is more than %d points; "
                              "split the experiment",
                              count, NZ_MAX_POINT_COUNT);
    return NZ_OK;
}

/* sources.c */
nz_status nz_read_sources(nz_experiment *experiment, nz_error *error);

/* tasks.c */
nz_status nz_read_tasks(nz_experiment *experiment, const nz_node *workloads, nz_error *error);

/* The task's operands as shapes without data, and their random streams. */
nz_operands nz_get_task_operands(const nz_task *task);

/* choices.c */
nz_status nz_read_choices(nz_experiment *experiment, const nz_node *formats, nz_error *error);

/* The formats of one choice in one task. Zero-initialise before use. */
typedef struct {
    nz_roles roles;
    nz_format *owned[NZ_ROLES];
} nz_task_roles;

/* First frees what `resolved` holds. */
nz_status nz_resolve_choice(const nz_choice *choice, const nz_task *task, nz_task_roles *resolved,
                            nz_error *error);
void nz_task_roles_free(nz_task_roles *resolved);

/* inputs.c */

/* Records the state of each file that the formats' labels name, such as a codebook. */
nz_status nz_watch_spec_files(nz_experiment *experiment, nz_error *error);

/* Fails if a file that the task or a spec reads has changed size or modification time. */
nz_status nz_check_inputs(const nz_experiment *experiment, const nz_task *task, nz_error *error);

/* Reads every input, and fails if its data differs from that of its first read. */
nz_status nz_verify_inputs(const nz_experiment *experiment, nz_error *error);

/* Refuses an output that the experiment reads. */
nz_status nz_check_not_input(const nz_experiment *experiment, const char *output, nz_error *error);

#endif
