/* Lloyd-Max quantizer design. With sorted values and their prefix sums, one iteration is a binary
 * search per codebook entry, so it can run to convergence. */
#include "quantize/lloyd_max.h"

#include "backend/memory.h"
#include "base/memory.h"
#include "base/scope.h"
#include "numzoo/detail/half.h"

constexpr int MAX_SEARCHES = 1 << 22;
constexpr int CELLS_PER_ENTRY = 16;
constexpr int MIN_CELL_COUNT = 1 << 15;

/* Two arrays of keys, the prefix sums, and the sort's workspace. */
constexpr int SORT_BYTES_PER_VALUE = 11;

/* A key's top bits are its binade. Negative values' binades come first. */
constexpr int BINADE_SHIFT = FLT_MANT_DIG - 1;
constexpr int BINADES = 512;
constexpr int ZERO_BINADE = BINADES / 2;

static double decode_key(uint32_t key) {
    return nz_float_from_bits(key >> 31 ? key & ~(1U << 31) : ~key);
}

typedef struct {
    nz_sorted_keys all;
    const nz_backend *backend; /* whose memory holds `all` */
    nz_status status;
    nz_error *error;
    int64_t count;            /* of the finite values */
    nz_sorted_position *cuts; /* capacity for the largest batch of queries */
    nz_sorted_position
        starts[BINADES]; /* of the binades; the first and the last have no finite value */
    long double from_zero[BINADES]; /* sum_from_zero at each of `starts` */
} sorted_values;

/* After a failure, every position is 0 and the search loops end. */
static void make_cuts(sorted_values *data, nz_sorted_position *cuts, int64_t count) {
    if (data->status == NZ_OK)
        data->status = data->backend->find_sorted_positions(&data->all, cuts, count, data->error);
    if (data->status != NZ_OK)
        memset(cuts, 0, (size_t)count * sizeof *cuts);
}

static nz_sorted_position make_query_after_key(uint32_t key) {
    return (nz_sorted_position){.index = -1, .before = key};
}

/* Keys within a binade are evenly spaced, so this is exact. */
static long double sum_within(uint32_t binade, nz_sorted_position start, nz_sorted_position end) {
    uint32_t first = binade << BINADE_SHIFT;
    uint64_t count = (uint64_t)(end.index - start.index);
    if (count == 0)
        return 0;
    return (long double)count * decode_key(first) +
           (long double)(end.sum - start.sum - count * first) *
               (decode_key(first + 1) - decode_key(first));
}

/* The sum of the values before `cut`, minus the sum of all negative values. Sums run outward from
 * zero, so that an outlier does not absorb smaller values. */
static long double sum_from_zero(const sorted_values *data, nz_sorted_position cut) {
    uint32_t binade = cut.before >> BINADE_SHIFT;
    if (binade >= ZERO_BINADE)
        return data->from_zero[binade] + sum_within(binade, data->starts[binade], cut);
    return data->from_zero[binade + 1] - sum_within(binade, cut, data->starts[binade + 1]);
}

static void find_binades(sorted_values *data) {
    for (uint32_t binade = 1; binade < BINADES; binade++)
        data->starts[binade] = make_query_after_key((binade << BINADE_SHIFT) - 1);
    make_cuts(data, data->starts, BINADES);
    data->count = data->starts[BINADES - 1].index;
    for (uint32_t up = ZERO_BINADE, down = up - 1; down > 0; up++, down--) {
        data->from_zero[up + 1] =
            data->from_zero[up] + sum_within(up, data->starts[up], data->starts[up + 1]);
        data->from_zero[down] = data->from_zero[down + 1] -
                                sum_within(down, data->starts[down], data->starts[down + 1]);
    }
}

/* Writes the distinct values and returns their count; or returns max_count + 1 if there are
 * more. */
static int collect_distinct(sorted_values *data, int max_count, double *entries) {
    int found = 0;
    for (nz_sorted_position cut = data->starts[0];
         cut.index < data->count && data->status == NZ_OK;) {
        if (found == max_count)
            return max_count + 1;
        entries[found++] = decode_key(cut.after);
        cut = make_query_after_key(cut.after);
        make_cuts(data, &cut, 1);
    }
    return found;
}

static double get_cell_edge(const sorted_values *data, int64_t cell) {
    return decode_key(data->cuts[cell].after);
}

/* The optimal entry density is the cube root of the data's density, so among cells of equal count
 * the weight is width^(2/3). The exponent is approximated by 11/16, since sqrt is correctly rounded
 * on every machine. */
static double get_cell_weight(const sorted_values *data, int64_t cell) {
    double root = sqrt(get_cell_edge(data, cell + 1) - get_cell_edge(data, cell));
    return root * sqrt(sqrt(root)) * sqrt(sqrt(sqrt(root)));
}

static int64_t get_max_cell_count(int entries) {
    return NZ_MAX((int64_t)entries * CELLS_PER_ENTRY, MIN_CELL_COUNT);
}

static void initialize_entries(sorted_values *data, int count, double *entries) {
    int64_t cells = NZ_MIN(data->count - 1, get_max_cell_count(count));
    for (int64_t cell = 0; cell <= cells; cell++)
        data->cuts[cell] = (nz_sorted_position){.index = (data->count - 1) * cell / cells};
    make_cuts(data, data->cuts, cells + 1);
    double total = 0, cumulative_weight = 0;
    for (int64_t cell = 0; cell < cells; cell++)
        total += get_cell_weight(data, cell);
    int entry_count = 0;
    for (int64_t cell = 0; cell < cells; cell++) {
        double weight = get_cell_weight(data, cell), low = get_cell_edge(data, cell);
        for (; entry_count < count &&
               total * (entry_count + 0.5) / count < cumulative_weight + weight;
             entry_count++)
            entries[entry_count] =
                low + (get_cell_edge(data, cell + 1) - low) *
                          (total * (entry_count + 0.5) / count - cumulative_weight) / weight;
        cumulative_weight += weight;
    }
}

/* Partitions the values: those nearest to entry i lie between cuts i and i + 1. */
static const nz_sorted_position *partition_into_cells(sorted_values *data, int count,
                                                      const double *entries) {
    data->cuts[0] = (nz_sorted_position){.index = 0};
    for (int i = 1; i < count; i++) {
        double middle = (entries[i - 1] + entries[i]) / 2;
        float bound = (float)middle;
        data->cuts[i] = make_query_after_key(
            nz_make_sort_key(bound > middle ? nextafterf(bound, -INFINITY) : bound));
    }
    data->cuts[count] = (nz_sorted_position){.index = data->count};
    make_cuts(data, data->cuts, count + 1);
    return data->cuts;
}

/* Moves each entry to the mean of the values nearest to it, and drops those that have none. Returns
 * whether anything changed. */
static bool move_to_means(sorted_values *data, int *count, double *entries) {
    const nz_sorted_position *cuts = partition_into_cells(data, *count, entries);
    bool moved = false;
    int kept = 0;
    for (int i = 0; i < *count; i++) {
        int64_t values = cuts[i + 1].index - cuts[i].index;
        if (values <= 0)
            continue;
        long double sum = sum_from_zero(data, cuts[i + 1]) - sum_from_zero(data, cuts[i]);
        double mean = (float)(sum / (long double)values);
        moved = moved || mean != entries[i];
        entries[kept++] = mean;
    }
    moved = moved || kept != *count;
    *count = kept;
    return moved;
}

/* An estimate of the squared error of a cell's values around one entry. */
static double estimate_cell_error(const nz_sorted_position cell[2]) {
    int64_t values = cell[1].index - cell[0].index;
    double width = values > 0 ? decode_key(cell[1].before) - decode_key(cell[0].after) : 0;
    return (double)values * width * width;
}

/* Outliers leave entries with no values. This reassigns them to the cells with the largest errors,
 * each of which gets its minimum and maximum as entries. `before` is workspace for `count` entries.
 * Returns the new count. */
static int split_cells(sorted_values *data, int count, int max_count, double *entries,
                       double *before) {
    memcpy(before, entries, (size_t)count * sizeof *entries);
    const nz_sorted_position *cuts = partition_into_cells(data, count, before);
    double max_error = 0;
    for (int i = 0; i < count; i++)
        max_error = fmax(max_error, estimate_cell_error(cuts + i));
    int new_count = 0;
    for (int i = 0; i < count; i++) {
        bool splits =
            new_count + count - i < max_count && estimate_cell_error(cuts + i) > max_error / 4;
        entries[new_count++] = splits ? decode_key(cuts[i].after) : before[i];
        if (splits)
            entries[new_count++] = decode_key(cuts[i + 1].before);
    }
    return new_count;
}

/* `entries` has a capacity of 2 * max_count. Returns the entry count. */
static int fit_entries(sorted_values *data, int max_count, double *entries) {
    int count = collect_distinct(data, max_count, entries);
    if (count > max_count) {
        initialize_entries(data, count = max_count, entries);
        for (int iteration = 0;
             iteration < MAX_SEARCHES / max_count && data->status == NZ_OK && !nz_is_interrupted();
             iteration++) {
            if (count < max_count)
                count = split_cells(data, count, max_count, entries, entries + max_count);
            if (!move_to_means(data, &count, entries) && count == max_count)
                break;
        }
    }
    /* A codebook needs two entries. */
    if (count == 0)
        entries[count++] = 0;
    if (count == 1)
        entries[count++] = entries[0] == 0 ? 1 : 0;
    return count;
}

/* Sorts in the memory that holds `x`, or in host memory if the keys do not fit there. */
static nz_status sort_tensor(const nz_tensor *x, nz_tensor *keys, nz_tensor *sums,
                             sorted_values *data, nz_error *error) {
    const int64_t count = nz_tensor_count(x), sum_count = nz_count_prefix_sums(count);
    NZ_SCOPED(nz_tensor_free) nz_tensor values = nz_tensor_borrow(x);
    bool fits;
    NZ_TRY(nz_check_free_memory(SORT_BYTES_PER_VALUE * (double)count, &fits, error));
    if (!fits) {
        if (x->type == NZ_F16) /* the CPU does not read it */
            NZ_TRY(nz_tensor_dense(x, &values, error));
        NZ_TRY(nz_tensor_move_to_host(&values, error));
    }
    NZ_TRY(nz_tensor_new_like(&values, NZ_U32, 1, &count, keys, error));
    NZ_TRY(nz_tensor_new_like(&values, NZ_U64, 1, &sum_count, sums, error));
    data->all = (nz_sorted_keys){keys->data, sums->data, count};
    data->backend = nz_get_tensor_backend(&values);
    return data->backend->sort_values(&values, &data->all, error);
}

nz_status nz_fit_lloyd_max_codebook(const nz_format *format, const nz_tensor *x,
                                    nz_format **resolved, nz_error *error) {
    int max_count = 1 << format->traits.width;
    NZ_SCOPED(nz_buffer_cleanup) double *entries = nz_buffer_new(max_count, 2 * sizeof *entries);
    NZ_SCOPED(nz_buffer_cleanup)
    nz_sorted_position *cuts = nz_buffer_new(get_max_cell_count(max_count) + 1, sizeof *cuts);
    if (!entries || !cuts)
        return nz_out_of_memory(error);
    NZ_SCOPED(nz_tensor_free) nz_tensor keys = {}, sums = {};
    sorted_values data = {.backend = nz_get_backend(), .cuts = cuts, .error = error};
    if (nz_tensor_count(x) > 0) {
        NZ_TRY(sort_tensor(x, &keys, &sums, &data, error));
        find_binades(&data);
    }
    nz_argument fitted = {.list = entries, .count = fit_entries(&data, max_count, entries)};
    NZ_TRY(data.status);
    NZ_TRY(nz_check_interrupt(error));
    return nz_format_resolve_auto(format, fitted, resolved, error);
}
