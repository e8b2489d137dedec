/* OpenBLAS retries a failed mmap for ever, in its constructor and in a product, and corrupts its
 * buffer table when more than MAX_THREADS threads call it. Hence it is loaded on first use, each
 * buffer is mapped only after checking that it fits, and a semaphore counts the free buffers. */
#include "cpu/gemm/blas.h"

#include "base/memory.h"
#include "base/text.h"
#include "cpu/gemm/openblas_module.h"
#include "format/registry.h"

#include <cblas.h>
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef NZ_OPENBLAS_MAX_THREADS /* openblas.pc does not state it */
#define NZ_OPENBLAS_MAX_THREADS 256
#endif

/* Upper bounds on OpenBLAS's BUFFER_SIZE with its padding, and on its code with libgfortran. */
constexpr size_t BUFFER_SIZE = 129 << 20;
constexpr size_t CODE_SIZE = 64 << 20;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const nz_openblas_functions *openblas;
static typeof(cblas_sgemm) *sgemm;
static typeof(cblas_dgemm) *dgemm;
static int buffer_count, max_buffer_count;
static sem_t free_buffers;

static void acquire_buffers(int count) {
    while (count > 0)
        count -= sem_wait(&free_buffers) == 0; /* it fails when a signal handler runs */
}

static void release_buffers(int count) {
    while (count-- > 0)
        sem_post(&free_buffers);
}

static void suspend_products(void) {
    pthread_mutex_lock(&lock);
    acquire_buffers(buffer_count);
}

static void resume_products(void) {
    release_buffers(buffer_count);
    pthread_mutex_unlock(&lock);
}

[[gnu::constructor]] static void initialize_semaphore(void) {
    sem_init(&free_buffers, 0, 0);
}

/* The constructor maps one buffer for each processor, up to OMP_NUM_THREADS and MAX_THREADS. */
static size_t count_constructor_buffers(void) {
    const char *text = getenv("OMP_NUM_THREADS");
    long requested = text ? strtol(text, nullptr, 10) : 0;
    long count = NZ_MIN(sysconf(_SC_NPROCESSORS_CONF), NZ_OPENBLAS_MAX_THREADS);
    return (size_t)(requested > 0 ? NZ_MIN(requested, count) : count);
}

static nz_status load_openblas(nz_error *error) {
    size_t size = CODE_SIZE + (count_constructor_buffers() + 1) * BUFFER_SIZE;
    if (!nz_can_allocate(size))
        return nz_failed(error, "out of memory: OpenBLAS needs %zu MiB of address space",
                         size >> 20);
    NZ_SCOPED(nz_text_free) nz_text path = {};
    nz_text_add(&path, "%s/blas/openblas.so", nz_get_builtin_plugin_directory());
    NZ_TRY(nz_check_text(&path, error));
    void *module = dlopen(nz_text_chars(&path), RTLD_NOW | RTLD_LOCAL);
    if (!module)
        return nz_failed(error, "cannot load OpenBLAS: %s", dlerror());
    /* A lookup by handle searches only the module's dependencies, and so never finds GSL's CBLAS.
     */
    sgemm = dlsym(module, "cblas_sgemm");
    dgemm = dlsym(module, "cblas_dgemm");
    openblas = dlsym(module, "nz_openblas_module");
    const char *key = strstr(openblas->get_config(), "MAX_THREADS=");
    long max_threads = key ? strtol(strchr(key, '=') + 1, nullptr, 10) : 1;
    max_buffer_count =
        (int)NZ_MIN(NZ_MIN(max_threads, NZ_OPENBLAS_MAX_THREADS), omp_get_num_procs());
    /* Registered after OpenBLAS's own handler, so that it runs before it. */
    pthread_atfork(suspend_products, resume_products, resume_products);
    return NZ_OK;
}

/* A buffer after the first only adds speed, so it must leave memory for the job. */
static bool can_map_buffer(int index) {
    return nz_can_allocate(index == 0 ? BUFFER_SIZE : 4 * BUFFER_SIZE);
}

/* OpenBLAS keeps a freed buffer mapped, and gives it to the next product. */
static void map_buffers(int requested_count) {
    void *buffers[NZ_OPENBLAS_MAX_THREADS];
    int count = 0;
    acquire_buffers(buffer_count);
    while (count < requested_count && (count < buffer_count || can_map_buffer(count)))
        buffers[count++] = openblas->allocate_buffer(0);
    for (int i = 0; i < count; i++)
        openblas->free_buffer(buffers[i]);
    buffer_count = count;
    release_buffers(buffer_count);
}

nz_status nz_prepare_blas(int thread_count, nz_error *error) {
    pthread_mutex_lock(&lock);
    nz_status status = openblas ? NZ_OK : load_openblas(error);
    int requested_count = NZ_MIN(thread_count, max_buffer_count);
    if (buffer_count < requested_count && can_map_buffer(buffer_count))
        map_buffers(requested_count);
    if (status == NZ_OK && buffer_count == 0)
        status = nz_out_of_memory(error);
    pthread_mutex_unlock(&lock);
    return status;
}

void nz_multiply_matrices(bool is_f64, nz_matrix rows, nz_matrix columns, bool accumulates,
                          void *tile) {
    enum CBLAS_TRANSPOSE a = rows.across ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE b = columns.across ? CblasNoTrans : CblasTrans;
    int openmp_threads = openblas->get_openmp_threads();
    openblas->set_openmp_threads(1); /* OpenBLAS then starts no team, and keeps its own setting */
    acquire_buffers(1);
    if (is_f64)
        dgemm(CblasRowMajor, a, b, rows.vectors, columns.vectors, rows.terms, 1, rows.data,
              rows.pitch, columns.data, columns.pitch, accumulates, tile, columns.vectors);
    else
        sgemm(CblasRowMajor, a, b, rows.vectors, columns.vectors, rows.terms, 1, rows.data,
              rows.pitch, columns.data, columns.pitch, accumulates, tile, columns.vectors);
    release_buffers(1);
    openblas->set_openmp_threads(openmp_threads);
}
