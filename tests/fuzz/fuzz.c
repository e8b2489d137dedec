/* libFuzzer targets for the parsers. NUMZOO_FUZZ_TARGET picks one, so that they share a build. */
#include "base/memory.h"
#include "numzoo.h"
#include "tensor/tensor.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static nz_error error;

static void require(bool condition, const char *invariant) {
    if (condition)
        return;
    fprintf(stderr, "invariant violated: %s (last message: %s)\n", invariant, error.message);
    abort();
}

static bool check_accepted(nz_status status) {
    require(status == NZ_OK || status == NZ_BAD_INPUT, "bad input returns NZ_BAD_INPUT");
    require(status == NZ_OK || (*error.message && !strchr(error.message, '\n')),
            "an error message is one line");
    return status == NZ_OK;
}

/* Specs and experiments name files. Inputs whose paths could escape the current directory are
 * skipped. */
static bool is_inside_directory(const char *text) {
    for (const char *cursor = text; *cursor; cursor++)
        if (*cursor == '\\' ||
            (*cursor == '/' && (cursor == text || !isalnum((unsigned char)cursor[-1]))))
            return false;
    return true;
}

static void fuzz_spec(const char *text, size_t size) {
    (void)size;
    NZ_SCOPED(nz_format_list_free) nz_format_list list = {};
    if (!is_inside_directory(text) ||
        !check_accepted(nz_format_list_add(&list, text, nullptr, &error)))
        return;
    const char *canonical = nz_format_spec(list.formats[list.count - 1]);
    nz_format *reparsed;
    require(nz_format_parse(canonical, &reparsed, &error) == NZ_OK, "a canonical spec parses");
    require(strcmp(nz_format_spec(reparsed), canonical) == 0, "canonicalization is idempotent");
    nz_format_free(reparsed);
}

/* After the equation come the operands' shapes, each a line with a digit for each axis. */
static void fuzz_equation(const char *text, size_t size) {
    NZ_SCOPED(nz_malloc_cleanup) char *lines = strndup(text, size);
    char *rest = lines;
    nz_workload workload = {.op = NZ_OP_EINSUM, .equation = strsep(&rest, "\n")};
    nz_tensor tensors[NZ_MAX_OPERANDS], output = {};
    nz_operands operands = {};
    for (; rest && operands.count < NZ_MAX_OPERANDS; operands.count++) {
        int64_t shape[NZ_MAX_RANK];
        int rank = 0;
        for (const char *digit = strsep(&rest, "\n"); *digit && rank < NZ_MAX_RANK; digit++)
            shape[rank++] = *digit & 15;
        tensors[operands.count] = nz_tensor_view(nullptr, NZ_F32, rank, shape);
        operands.tensors[operands.count] = &tensors[operands.count];
    }
    if (check_accepted(nz_workload_check(&workload, &operands, &output, &error)))
        require(nz_tensor_check(&output, &error) == NZ_OK, "the output shape is valid");
}

static void read_as_file(const char *prefix, const char *data, size_t size) {
    int descriptor = memfd_create("tensors", 0);
    require(write(descriptor, prefix, strlen(prefix)) >= 0 &&
                write(descriptor, data, size) == (ssize_t)size,
            "the input is stored");
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    nz_tensor_file *file = nullptr;
    bool opened = check_accepted(nz_tensor_file_open(path, &file, &error));
    for (int64_t i = 0; opened && i < nz_tensor_file_count(file); i++) {
        NZ_SCOPED(nz_tensor_free) nz_tensor tensor = {}, dense = {};
        if (!check_accepted(nz_tensor_file_load(file, i, &tensor, &error)))
            continue;
        require((size_t)nz_tensor_count(&tensor) * nz_dtype_size(tensor.type) <= size,
                "a tensor lies within its file");
        check_accepted(nz_tensor_dense(&tensor, &dense, &error));
    }
    nz_tensor_file_close(file);
    close(descriptor);
}

static void fuzz_npy(const char *data, size_t size) {
    read_as_file("\x93NUMPY", data, size);
}

/* Anything else would be read as another kind of file, by another project's parser. */
static void fuzz_safetensors(const char *data, size_t size) {
    if (size > 8 && memcmp(data + 2, "\0\0\0\0\0\0{", 7) == 0)
        read_as_file("", data, size);
}

static void fuzz_experiment(const char *text, size_t size) {
    (void)size;
    nz_experiment *experiment = nullptr;
    if (is_inside_directory(text))
        check_accepted(nz_experiment_parse(text, nullptr, &experiment, &error));
    nz_experiment_free(experiment);
}

static void (*target)(const char *text, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static const struct {
        const char *name;
        void (*run)(const char *text, size_t size);
    } targets[] = {{"spec", fuzz_spec},
                   {"equation", fuzz_equation},
                   {"npy", fuzz_npy},
                   {"safetensors", fuzz_safetensors},
                   {"experiment", fuzz_experiment}};
    (void)argc, (void)argv;
    const char *name = getenv("NUMZOO_FUZZ_TARGET");
    for (int i = 0; name && i < NZ_COUNT(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            target = targets[i].run;
    require(target, "NUMZOO_FUZZ_TARGET names a target");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    NZ_SCOPED(nz_malloc_cleanup) char *text = calloc(size + 1, 1);
    error.message[0] = '\0';
    target(memcpy(text, data, size), size);
    return 0;
}
