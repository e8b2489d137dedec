/* Choosing the device, and loading its back end. */
#include "numzoo/device.h"

#include "backend/select/self_check.h"
#include "base/scope.h"
#include "base/text.h"
#include "format/registry.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A device stays open for the life of the process. */
typedef struct open_device {
    struct open_device *next;
    const nz_backend_module *module;
    int index;
    nz_backend backend;
    _Atomic bool has_passed_self_check;
} open_device;

static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static open_device *devices;
static thread_local nz_error warning, notice;

const char *nz_device_warning(void) {
    return *warning.message ? warning.message : nullptr;
}

const char *nz_device_notice(void) {
    NZ_ENTRY_SCOPE;
    return *notice.message ? notice.message : nullptr;
}

typedef struct {
    char name[32]; /* in lower case; empty if the choice is neither NAME nor NAME:N */
    long index;    /* or -1 */
} device_choice;

static device_choice parse_choice(const char *text) {
    device_choice choice = {.index = -1};
    for (size_t i = 0; i < sizeof choice.name - 1 && isalnum((unsigned char)*text); i++)
        choice.name[i] = (char)tolower((unsigned char)*text++);
    if (text[0] == ':' && isdigit((unsigned char)text[1])) {
        char *end;
        choice.index = strtol(text + 1, &end, 10);
        text = end;
    }
    return *text ? (device_choice){} : choice;
}

static nz_status load_module(const char *name, const nz_backend_module **module, nz_error *error) {
    nz_path path;
    NZ_TRY(nz_find_plugin_file(name, "/backend.so", &path, error));
    if (!*path.chars)
        return strcmp(name, "cuda") == 0
                   ? nz_bad_input(
                         error, "this build has no CUDA back end; configure a new build directory "
                                "with --enable-cuda")
                   : nz_bad_input(error, "unknown device (allowed: auto, cpu, cuda, cuda:N)");
    void *handle = dlopen(path.chars, RTLD_NOW | RTLD_LOCAL);
    *module = handle ? dlsym(handle, "nz_module") : nullptr;
    if (!*module) {
        nz_set_message(error, "its back end cannot be loaded: %s", dlerror());
        /* NVIDIA's driver is the module's first dependency, and is absent where there is no GPU. */
        return strstr(error->message, "libcuda.so") ? NZ_BAD_INPUT : NZ_FAILED;
    }
    if ((*module)->table_size != sizeof(nz_backend) || strcmp((*module)->version, NZ_VERSION) != 0)
        return nz_failed(error, "%s was built for numzoo %s; expected this build of " NZ_VERSION,
                         path.chars, (*module)->version);
    return NZ_OK;
}

/* The caller holds `devices_lock`. */
static nz_status find_or_open_device(const nz_backend_module *module, int index,
                                     open_device **device, nz_error *error) {
    for (*device = devices; *device; *device = (*device)->next)
        if ((*device)->module == module && (*device)->index == index)
            return NZ_OK;
    nz_backend backend;
    NZ_TRY(module->open_device(index, &backend, error));
    if (!(*device = malloc(sizeof **device)))
        return nz_out_of_memory(error);
    **device = (open_device){devices, module, index, backend, false};
    devices = *device;
    return NZ_OK;
}

/* Returns NZ_BAD_INPUT if there is no such device, and NZ_FAILED if it does not work. */
static nz_status select_device(device_choice choice, int turn, nz_error *error) {
    const nz_backend_module *module;
    int count;
    NZ_TRY(load_module(choice.name, &module, error));
    NZ_TRY(module->count_devices(&count, error));
    if (choice.index >= count)
        return nz_bad_input(error, "there is no such device (allowed: %s:0 to %s:%d)", choice.name,
                            choice.name, count - 1);
    int index = choice.index >= 0 ? (int)choice.index : (int)((unsigned)turn % (unsigned)count);
    open_device *device;
    pthread_mutex_lock(&devices_lock);
    nz_status status = find_or_open_device(module, index, &device, error);
    pthread_mutex_unlock(&devices_lock);
    NZ_TRY(status);
    if (!device->has_passed_self_check && nz_run_self_check(&device->backend, error) != NZ_OK)
        return nz_add_error_context(NZ_FAILED, error, "the self-check failed");
    device->has_passed_self_check = true;
    nz_set_backend(&device->backend);
    return NZ_OK;
}

nz_status nz_set_device(const char *choice, int turn, nz_error *error) {
    NZ_ENTRY_SCOPE;
    const nz_backend *previous = nz_get_backend();
    nz_set_backend(&nz_cpu_backend);
    *warning.message = *notice.message = '\0';
    if (strcasecmp(choice, "cpu") == 0)
        return NZ_OK;
    nz_error reason;
    const bool is_auto = strcasecmp(choice, "auto") == 0;
    nz_status status = select_device(parse_choice(is_auto ? "cuda" : choice), turn, &reason);
    if (is_auto && status == NZ_FAILED)
        nz_set_message(&warning, "device cuda: %s", reason.message);
    if (is_auto && status == NZ_OK)
        nz_set_message(&notice, "running on %s", nz_device_name());
    if (is_auto || status == NZ_OK)
        return NZ_OK;
    nz_set_backend(previous);
    nz_set_message(error, "device %.80s: %s", choice, reason.message);
    return status;
}
