/* Options and operands. */
#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const char *value; /* nullptr for a flag */
    const char *help;
    char letter;
    int64_t low, high; /* equal unless it takes a number */
} options[OPTION_COUNT] = {
    [OUTPUT] = {"output", "FILE", "the file to write", .letter = 'o'},
    [FORMAT] = {"format", "SPEC", "a format, with any ranges (4..8) and lists (16/32); repeatable",
                .letter = 'f'},
    [NAME] = {"name", "GLOB", .help = "which of the file's tensors to take"},
    [AXIS] = {"axis", "[GLOB=]N",
              .help = "the axis that blocks run along, in the tensors that match; repeatable"},
    [LIKE] = {"like", "CODES.h5", .help = "take the format and scales from an earlier quantize"},
    [AS] = {"as", "STYLE", .help = "table (default), csv, json or latex"},
    [SUMMARY] = {"summary", .help = "in CSV and JSON too, a row for all of a format's seeds"},
    [PARETO] = {"pareto", .help = "only the formats that no other beats in both bits and SQNR"},
    [MIN_SQNR] = {"min-sqnr", "DB",
                  .help = "each workload's cheapest format that reaches this on every seed"},
    [OVERALL] = {"overall", .help = "a row for each format, over all the workloads"},
    [WORKLOAD] = {"workload", "GLOB", .help = "which workloads to take"},
    [COST] = {"cost", "ROLE",
              .help = "whose bits: operands (default), storage, input, weight or accumulator"},
    [AVERAGE] = {"average", "KIND",
                 .help = "the SQNR over all the workloads: pooled, or the mean in dB"},
    [SAVE_OUTPUTS] = {"save-outputs", .help = "also store each point's output and reference"},
    [DRY_RUN] = {"dry-run", .help = "print the points, the memory and a rough time; write nothing"},
    [FORCE] = {"force", .help = "replace the output, whatever it holds"},
    [UPDATE] = {"update", .help = "keep the output's points that still hold, and drop the others"},
    [SHARD] = {"shard", "I/N", .help = "run only part I of N, counting from 1; see merge"},
    [EXHAUSTIVE] = {"exhaustive", .help = "also try all 2^32 inputs of an element format"},
    [MAX_WIDTH] = {"max-width", "N", "the widest format of a family to try (default 16)", .low = 1,
                   .high = 20},
    [SEED] = {"seed", "N", "the seed of the random bits (default 0)", .high = INT64_MAX},
    [THREADS] = {"threads", "N", "how many threads to use (default: all)", .low = 1, .high = 1024},
    [DEVICE] = {"device", "auto|cpu|cuda",
                .help = "or cuda:N; default auto. CUDA has not run on a GPU yet"},
    [HELP] = {"help", .help = "show this text", .letter = 'h'},
};

/* What getopt_long returns. */
constexpr int OPERAND = 1;
constexpr int FIRST_LONG_OPTION = 256;

nz_status set_error(nz_status status, nz_error *error, const char *format, ...) {
    nz_error unescaped; /* an argument may be the old message */
    va_list values;
    va_start(values, format);
    vsnprintf(unescaped.message, sizeof unescaped.message, format, values);
    va_end(values);
    nz_escape_text(unescaped.message, error->message, sizeof error->message);
    return status;
}

bool read_number(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end;
}

static bool accepts_option(const command *subcommand, int id) {
    return id == HELP || subcommand->options >> id & 1;
}

static nz_status reject_option(const command *subcommand, const char *word, nz_error *error) {
    (void)set_error(NZ_BAD_INPUT, error, "%s has no option '%.80s' (allowed:", subcommand->name,
                    word);
    for (int id = 0; id < OPTION_COUNT; id++)
        if (accepts_option(subcommand, id))
            (void)set_error(NZ_BAD_INPUT, error, "%s --%s%s", error->message, options[id].name,
                            id == HELP ? ")" : ",");
    return NZ_BAD_INPUT;
}

static nz_status store_axis_override(const char *text, arguments *args, nz_error *error) {
    const char *equals = strrchr(text, '='), *number = equals ? equals + 1 : text;
    char *end;
    long axis = strtol(number, &end, 10);
    if (equals == text || end == number || *end || axis < -NZ_MAX_RANK || axis >= NZ_MAX_RANK)
        return set_error(
            NZ_BAD_INPUT, error,
            "--axis: expected N or GLOB=N, with N an integer from %d to %d, not '%.80s'",
            -NZ_MAX_RANK, NZ_MAX_RANK - 1, text);
    for (int i = 0; !equals && i < args->axis_override_count; i++)
        if (!args->axis_overrides[i].glob)
            return set_error(NZ_BAD_INPUT, error,
                             "--axis is given twice without a GLOB: %d and %ld",
                             args->axis_overrides[i].axis, axis);
    char *glob = equals ? strndup(text, (size_t)(equals - text)) : nullptr;
    if (equals && !glob)
        return set_error(NZ_FAILED, error, "out of memory");
    args->axis_overrides[args->axis_override_count++] = (nz_axis_override){glob, (int)axis};
    return NZ_OK;
}

static nz_status store_option(int id, const char *text, arguments *args, nz_error *error) {
    if (id == FORMAT)
        args->formats[args->format_count++] = text;
    else if (id == AXIS)
        TRY(store_axis_override(text, args, error));
    else if (args->text[id] && options[id].value)
        return set_error(NZ_BAD_INPUT, error, "--%s is given twice: '%.80s' and '%.80s'",
                         options[id].name, args->text[id], text);
    args->text[id] = text;
    if (options[id].low == options[id].high)
        return NZ_OK;
    char *end;
    errno = 0;
    int64_t number = args->number[id] = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < options[id].low || number > options[id].high)
        return set_error(NZ_BAD_INPUT, error,
                         "--%s: expected an integer from %" PRId64 " to %" PRId64 ", not '%.80s'",
                         options[id].name, options[id].low, options[id].high, text);
    return NZ_OK;
}

static int find_option_id(int code) {
    for (int id = 0; id < OPTION_COUNT; id++)
        if (code == FIRST_LONG_OPTION + id || code == options[id].letter)
            return id;
    return -1;
}

static nz_status parse_argv(const command *subcommand, int argc, char **argv, arguments *args,
                            nz_error *error) {
    struct option long_options[OPTION_COUNT + 1] = {};
    for (int id = 0, count = 0; id < OPTION_COUNT; id++)
        if (accepts_option(subcommand, id))
            long_options[count++] = (struct option){options[id].name, options[id].value != nullptr,
                                                    nullptr, FIRST_LONG_OPTION + id};
    while (optind < argc) {
        const char *word = argv[optind];
        double number;
        /* getopt would take -1.5 and -inf for options. Its first call sets the order of scanning,
         * and starts from optind. */
        if (read_number(word, &number)) {
            args->operands[args->operand_count++] = argv[optind++];
            continue;
        }
        int code = getopt_long(argc, argv, "-:o:f:h", long_options, nullptr),
            id = find_option_id(code);
        if (code == -1)
            break;
        if (code == OPERAND)
            args->operands[args->operand_count++] = optarg;
        else if (code == ':')
            return set_error(NZ_BAD_INPUT, error, "%s needs a value", word);
        else if (id < 0 || !accepts_option(subcommand, id))
            return reject_option(subcommand, word, error);
        else
            TRY(store_option(id, options[id].value ? optarg : "", args, error));
    }
    while (optind < argc) /* what follows "--" */
        args->operands[args->operand_count++] = argv[optind++];
    return NZ_OK;
}

nz_status parse_arguments(const command *subcommand, int argc, char **argv, arguments *args,
                          nz_error *error) {
    args->operands = calloc((size_t)argc, sizeof *args->operands);
    args->formats = calloc((size_t)argc, sizeof *args->formats);
    args->axis_overrides = calloc((size_t)argc, sizeof *args->axis_overrides);
    if (!args->operands || !args->formats || !args->axis_overrides)
        return set_error(NZ_FAILED, error, "out of memory");
    TRY(parse_argv(subcommand, argc, argv, args, error));
    if (args->text[HELP])
        return NZ_OK;
    if (args->operand_count > subcommand->max_operand_count)
        return set_error(NZ_BAD_INPUT, error, "unexpected '%.80s'; usage: numzoo %s %s",
                         args->operands[subcommand->max_operand_count], subcommand->name,
                         subcommand->usage);
    if (args->operand_count < subcommand->min_operand_count)
        return set_error(NZ_BAD_INPUT, error, "an operand is missing; usage: numzoo %s %s",
                         subcommand->name, subcommand->usage);
    return NZ_OK;
}

void free_arguments(arguments *args) {
    free(args->operands);
    free(args->formats);
    for (int i = 0; i < args->axis_override_count; i++)
        free((char *)args->axis_overrides[i].glob);
    free(args->axis_overrides);
}

nz_status require_output(const arguments *args, const char *example, nz_error *error) {
    if (!args->text[OUTPUT])
        return set_error(NZ_BAD_INPUT, error,
                         "--output is missing; name the file to write, as in -o %s", example);
    return nz_check_extension(args->text[OUTPUT], strrchr(example, '.'), error);
}

void print_command_help(const command *subcommand) {
    printf("Usage: numzoo %s %s\n\n%s.\n\nOptions:\n", subcommand->name, subcommand->usage,
           subcommand->summary);
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!accepts_option(subcommand, id))
            continue;
        int width = options[id].letter ? printf("  -%c, ", options[id].letter) : printf("      ");
        width += printf("--%s %s", options[id].name, options[id].value ? options[id].value : "");
        printf("%*s%s\n", 30 - width, "", options[id].help);
    }
    printf("\nExample:\n  %s\n", subcommand->example);
}
