/* The numzoo command. It is a client of the public header, like any other program. */
#ifndef NZ_CLI_H
#define NZ_CLI_H

#include "numzoo.h"

#define SCOPED(release) __attribute__((cleanup(release)))
#define TRY(call)                                                                                  \
    do {                                                                                           \
        nz_status tried_status = (call);                                                           \
        if (tried_status != NZ_OK)                                                                 \
            return tried_status;                                                                   \
    } while (0)

/* In the order of the help text. */
typedef enum {
    OUTPUT,
    FORMAT,
    NAME,
    AXIS,
    LIKE,
    AS,
    SUMMARY,
    PARETO,
    MIN_SQNR,
    OVERALL,
    WORKLOAD,
    COST,
    AVERAGE,
    SAVE_OUTPUTS,
    DRY_RUN,
    FORCE,
    UPDATE,
    SHARD,
    EXHAUSTIVE,
    MAX_WIDTH,
    SEED,
    THREADS,
    DEVICE,
    HELP,
    OPTION_COUNT
} option_id;

typedef struct {
    const char **operands, **formats; /* each -f */
    int operand_count, format_count;
    nz_axis_override *axis_overrides; /* each --axis; the globs are from malloc */
    int axis_override_count;
    const nz_team *team;            /* under an MPI launcher; else nullptr */
    const char *text[OPTION_COUNT]; /* nullptr if it was not given, and "" for a flag that was */
    int64_t number[OPTION_COUNT];   /* for the options that take one; else 0 */
} arguments;

typedef struct {
    const char *name, *usage, *summary, *example;
    unsigned options; /* a bit for each option_id */
    int min_operand_count, max_operand_count;
    nz_status (*run)(const arguments *args, nz_error *error);
} command;

/* `argv[0]` is the command's name. Free the arguments even after a failure. */
nz_status parse_arguments(const command *subcommand, int argc, char **argv, arguments *args,
                          nz_error *error);
void free_arguments(arguments *args);
void print_command_help(const command *subcommand);

/* Whether all of `text` is a number. */
bool read_number(const char *text, double *value);

/* Sets the message and returns `status`. */
nz_status set_error(nz_status status, nz_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails unless -o was given. */
nz_status require_output(const arguments *args, const char *example, nz_error *error);

/* For SCOPED. */
void release_format(nz_format **format);
void release_results(nz_results **results);

/* Options for a sweep or comparison, with a progress line if standard error is a terminal. */
nz_run_options make_run_options(const arguments *args);
void clear_progress(void);

/* For a signal handler: if the run has an output file, prints that it can be resumed. */
void print_resume_hint(void);

/* Executes the program `name` from this executable's directory, as `argv[0]`. Returns only on
 * failure. */
nz_status exec_sibling(const char *name, char **argv, nz_error *error);

/* The same for a command that is the script numzoo-NAME, which may also be on the PATH. */
nz_status exec_script(const char *name, char **argv, nz_error *error);

/* How many processes a launcher such as mpirun or srun started together with this one; else 1. */
int get_launched_rank_count(void);

/* This process's rank among the processes on its node. */
typedef struct {
    int rank;
    int threads; /* its part of the shared cores; 0 if it does not share them */
} node_placement;

/* `numzoo` and `numzoo-mpi` differ only in these three functions, so that only `numzoo-mpi`
 * loads MPI. Under a launcher, `numzoo` executes `numzoo-mpi` with `argv`, the complete command
 * line. */
nz_status init_communicator(char **argv, const nz_team **team, node_placement *placement,
                            nz_error *error);

/* A collective call after each setup step. If any rank failed, all return its status, and only
 * the lowest failed rank keeps its message. */
nz_status synchronize_status(nz_status status, nz_error *error);
void finalize_communicator(void);

nz_status run_sweep(const arguments *args, nz_error *error);
nz_status run_merge(const arguments *args, nz_error *error);
nz_status run_compare(const arguments *args, nz_error *error);
nz_status run_report(const arguments *args, nz_error *error);
nz_status run_round(const arguments *args, nz_error *error);
nz_status run_quantize(const arguments *args, nz_error *error);
nz_status run_dequantize(const arguments *args, nz_error *error);
nz_status run_formats(const arguments *args, nz_error *error);
nz_status run_explain(const arguments *args, nz_error *error);
nz_status run_verify(const arguments *args, nz_error *error);

#endif
