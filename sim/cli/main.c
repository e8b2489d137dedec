/* The command table, and the setup and cleanup around each command. */
#include "cli/cli.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr unsigned COMPUTE_OPTIONS = 1 << THREADS | 1 << DEVICE;
constexpr unsigned TENSOR_OPTIONS = 1 << NAME | 1 << AXIS | 1 << SEED;
constexpr unsigned OUTPUT_OPTIONS = 1 << OUTPUT | 1 << FORCE;
constexpr unsigned RESULTS_OPTIONS = OUTPUT_OPTIONS | 1 << UPDATE;

static const command commands[] = {
    {"compare", "(TENSORS | MODEL_DIRECTORY) [-f SPEC]... [-o RESULTS.h5]",
     "Rank formats over a tensor or a whole checkpoint",
     "numzoo compare model.safetensors -f mxfp4 -f nvfp4 -f int4:block_size=32/128",
     COMPUTE_OPTIONS | TENSOR_OPTIONS | RESULTS_OPTIONS | 1 << FORMAT, 1, 1, run_compare},
    {"sweep", "EXPERIMENT.yaml -o RESULTS.h5",
     "Run every workload of an experiment in every format",
     "numzoo sweep experiments/standard.yaml -o results.h5",
     COMPUTE_OPTIONS | RESULTS_OPTIONS | 1 << SAVE_OUTPUTS | 1 << DRY_RUN | 1 << SHARD, 1, 1,
     run_sweep},
    {"merge", "SHARD.h5... -o RESULTS.h5", "Join the shards of a sweep",
     "numzoo merge shard-*.h5 -o results.h5", RESULTS_OPTIONS, 1, INT_MAX, run_merge},
    {"report", "RESULTS.h5 [--as table|csv|json|latex] [--pareto] [--min-sqnr DB]",
     "Print stored results", "numzoo report results.h5 --overall --pareto --as latex > table.tex",
     1 << AS | 1 << SUMMARY | 1 << PARETO | 1 << MIN_SQNR | 1 << OVERALL | 1 << WORKLOAD |
         1 << COST | 1 << AVERAGE,
     1, 1, run_report},
    {"round", "SPEC IN -o OUT.npy", "Round a tensor to the values of a format",
     "numzoo round block_fp:width=6,block_size=16 x.npy -o rounded.npy",
     COMPUTE_OPTIONS | TENSOR_OPTIONS | OUTPUT_OPTIONS, 2, 2, run_round},
    {"quantize", "(SPEC | --like CODES.h5) IN -o CODES.h5",
     "Store a tensor's codes, scales and zero points",
     "numzoo quantize nvfp4 model.safetensors --name fc.weight -o codes.h5",
     COMPUTE_OPTIONS | TENSOR_OPTIONS | OUTPUT_OPTIONS | 1 << LIKE, 1, 2, run_quantize},
    {"dequantize", "CODES.h5 -o OUT.npy", "Turn stored codes back into values",
     "numzoo dequantize codes.h5 -o values.npy", COMPUTE_OPTIONS | OUTPUT_OPTIONS, 1, 1,
     run_dequantize},
    {"formats", "[SPEC]", "List the formats, or show one's parameters, range and values",
     "numzoo formats e2m1", 0, 0, 1, run_formats},
    {"explain", "SPEC VALUE...", "Show how each value rounds: scale, neighbours, code and rule",
     "numzoo explain mxfp4 0.3 -1.25 7", COMPUTE_OPTIONS, 2, INT_MAX, run_explain},
    {"verify", "[SPEC]...", "Check formats against their MPFR definitions; all of them by default",
     "numzoo verify e4m3 block_fp --max-width 8",
     COMPUTE_OPTIONS | 1 << EXHAUSTIVE | 1 << MAX_WIDTH | 1 << SEED, 0, INT_MAX, run_verify},
    {.name = "plot", .summary = "Draw stored results as a figure; needs the Python package"},
    {.name = "plugin", .summary = "Start a format of your own in C, and build it"},
};
static const size_t command_count = sizeof commands / sizeof *commands;

static void print_help(void) {
    puts("Usage: numzoo COMMAND [ARGUMENTS]\n\n"
         "Measures what a number format does to tensors and to the operations on them.\n"
         "A SPEC names a format, as in mxfp4 or block_fp:width=6,block_size=16.\n\n"
         "Commands:");
    for (size_t i = 0; i < command_count; i++)
        printf("  %-12s%s\n", commands[i].name, commands[i].summary);
    puts("\nEnvironment:\n"
         "  NUMZOO_PLUGIN_PATH  more directories of format plugins, separated by colons\n"
         "  NUMZOO_ISA          the CPU variant to use: baseline, avx2 or avx512\n"
         "  OMP_NUM_THREADS     the default of --threads\n\n"
         "Exit status:\n"
         "  0  done\n"
         "  1  failed\n"
         "  2  bad usage or input\n\n"
         "Example:\n  numzoo compare model.safetensors\n\n"
         "'numzoo COMMAND --help' lists a command's options, and 'numzoo --version' the version.");
}

static nz_status reject_command(const char *name, nz_error *error) {
    if (name)
        (void)set_error(NZ_BAD_INPUT, error, "unknown command '%.80s' (allowed:", name);
    else
        (void)set_error(NZ_BAD_INPUT, error, "give a command, or --help (commands:");
    for (size_t i = 0; i < command_count; i++)
        (void)set_error(NZ_BAD_INPUT, error, "%s %s%s", error->message, commands[i].name,
                        i + 1 < command_count ? "," : ")");
    return NZ_BAD_INPUT;
}

static nz_status select_hardware(const arguments *args, node_placement placement, nz_error *error) {
    const char *variant, *device = args->text[DEVICE] ? args->text[DEVICE] : "auto";
    TRY(nz_cpu_variant(&variant, error));
    TRY(nz_set_device(device, placement.rank, error));
    if (nz_device_warning())
        fprintf(stderr, "numzoo: running on cpu, since %s\n", nz_device_warning());
    else if (placement.rank == 0 && nz_device_notice())
        fprintf(stderr, "numzoo: %s\n", nz_device_notice());
    else if (placement.rank == 0 && args->text[DEVICE] && strcasecmp(device, "auto") == 0)
        fprintf(stderr, "numzoo: running on %s\n", nz_device_name());
    if (args->text[THREADS])
        nz_set_threads((int)args->number[THREADS]);
    else if (placement.threads && !getenv("OMP_NUM_THREADS"))
        nz_set_threads(placement.threads);
    return NZ_OK;
}

static void handle_fatal_signal(int signal_number) {
    nz_abandon_outputs(); /* NOLINT(bugprone-signal-handler): it only unlinks */
    print_resume_hint();  /* NOLINT(bugprone-signal-handler): it only writes */
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void remove_temporary_files_on_signals(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], handle_fatal_signal) == SIG_IGN) /* as under nohup */
            signal(signals[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file over the size limit is then a write error */
}

/* `argv` is the complete command line. */
static nz_status run_command(const command *subcommand, int argc, char **argv, nz_error *error) {
    if (!subcommand->run)
        return exec_script(subcommand->name, argv + 1, error);
    SCOPED(free_arguments) arguments args = {};
    TRY(parse_arguments(subcommand, argc - 1, argv + 1, &args, error));
    if (args.text[HELP]) {
        print_command_help(subcommand);
        return NZ_OK;
    }
    node_placement placement = {};
    if (subcommand->run == run_sweep)
        TRY(init_communicator(argv, &args.team, &placement, error));
    TRY(synchronize_status(select_hardware(&args, placement, error), error));
    remove_temporary_files_on_signals();
    return subcommand->run(&args, error);
}

static nz_status dispatch_command(int argc, char **argv, nz_error *error) {
    const char *word = argc > 1 ? argv[1] : nullptr;
    if (!word)
        return reject_command(nullptr, error);
    if (strcmp(word, "--version") == 0) {
        printf("numzoo %s\n", nz_version());
        return NZ_OK;
    }
    if (strcmp(word, "help") == 0 && argc > 2)
        return dispatch_command(3, (char *[]){argv[0], argv[2], "--help", nullptr}, error);
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help();
        return NZ_OK;
    }
    for (size_t i = 0; i < command_count; i++)
        if (strcmp(word, commands[i].name) == 0)
            return run_command(&commands[i], argc, argv, error);
    return reject_command(word, error);
}

int main(int argc, char **argv) {
    nz_error error = {""};
    nz_status status = dispatch_command(argc, argv, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == NZ_OK)
        status =
            set_error(NZ_FAILED, &error, "cannot write to standard output: %s", strerror(errno));
    clear_progress();
    if (status != NZ_OK && *error.message)
        fprintf(stderr, "numzoo: %s\n", error.message);
    finalize_communicator();
    return (int)status;
}
