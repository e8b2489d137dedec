/* CUB's sort and scan, with their two-phase workspace protocol. */
#include "mock.h"

#pragma GCC visibility push(default)
#include "cuda/runtime/cub.h"
#pragma GCC visibility pop

#include <stdlib.h>

constexpr size_t WORKSPACE_BYTES = 1000;

static int compare_keys(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void check_workspace(const void *workspace, size_t *bytes) {
    REQUIRE(!workspace || (*bytes == WORKSPACE_BYTES && mock_is_allocated(workspace, *bytes)));
    *bytes = WORKSPACE_BYTES;
}

const char *nz_cub_sort_keys(void *workspace, size_t *workspace_bytes, uint32_t *keys,
                             uint32_t *scratch, int64_t count, CUstream stream) {
    const size_t bytes = (size_t)count * sizeof *keys;
    REQUIRE(mock_is_allocated(keys, bytes) && mock_is_allocated(scratch, bytes));
    check_workspace(workspace, workspace_bytes);
    if (mock_should_fail_on(stream))
        return "an injected failure";
    mock_expose_memory(true);
    if (workspace)
        qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    mock_expose_memory(false);
    return nullptr;
}

const char *nz_cub_exclusive_sum(void *workspace, size_t *workspace_bytes, uint64_t *numbers,
                                 int64_t count, CUstream stream) {
    REQUIRE(mock_is_allocated(numbers, (size_t)count * sizeof *numbers));
    check_workspace(workspace, workspace_bytes);
    if (mock_should_fail_on(stream))
        return "an injected failure";
    mock_expose_memory(true);
    uint64_t sum = 0;
    for (int64_t i = 0; workspace && i < count; i++) {
        sum += numbers[i];
        numbers[i] = sum - numbers[i];
    }
    mock_expose_memory(false);
    return nullptr;
}
