/* Dividing points among ranks and among shards. */
#include "sweep/dispatch.h"

#include "base/random.h"
#include "support/support.h"
#include "sweep/grid.h"

enum { MAX_RANK_COUNT = 9, MAX_POINT_COUNT = 600 };

START_TEST(each_point_is_assigned_once_and_jobs_are_split_only_at_the_end)
{
    nz_random random = {.seed = (uint64_t)_i};
    nz_pending_point points[MAX_POINT_COUNT];
    nz_claim claims[MAX_RANK_COUNT] = {};
    int64_t formats = 1 + (int64_t)nz_random_below(&random, 30);
    nz_dispatcher dispatcher = {.points = points,
                                .count = (int64_t)nz_random_below(&random, MAX_POINT_COUNT),
                                .claims = claims,
                                .ranks = 1 + (int)nz_random_below(&random, MAX_RANK_COUNT)};
    for (int64_t i = 0; i < dispatcher.count; i++)
        points[i] = (nz_pending_point){i / formats, i};
    int assignment_counts[MAX_POINT_COUNT] = {}, owners[MAX_POINT_COUNT] = {};
    bool stopped[MAX_RANK_COUNT] = {};
    for (int active_rank_count = dispatcher.ranks; active_rank_count > 0;) {
        int rank = (int)nz_random_below(&random, (uint64_t)dispatcher.ranks);
        if (stopped[rank])
            continue;
        int64_t index = nz_claim_next_point(&dispatcher, rank);
        if (index < 0) {
            stopped[rank] = true;
            active_rank_count--;
            for (int other = 0; other < dispatcher.ranks; other++)
                ck_assert_int_le(claims[other].end - claims[other].next, 1);
            continue;
        }
        assignment_counts[index]++;
        int *owner = &owners[index / formats];
        ck_assert_msg(!*owner || *owner == rank + 1 ||
                          dispatcher.first_unclaimed == dispatcher.count,
                      "rank %d joined a job of rank %d while point %ld was unclaimed", rank,
                      *owner - 1, (long)dispatcher.first_unclaimed);
        *owner = rank + 1;
    }
    for (int64_t i = 0; i < dispatcher.count; i++)
        ck_assert_int_eq(assignment_counts[i], 1);
}
END_TEST

START_TEST(shards_partition_the_points_evenly)
{
    nz_random random = {.seed = (uint64_t)_i};
    nz_experiment grid = {.task_count = 1 + (int64_t)nz_random_below(&random, 12),
                          .choice_count = 1 + (int64_t)nz_random_below(&random, 30),
                          .seed_count = 1 + (int64_t)nz_random_below(&random, 4)};
    int64_t shards = 1 + (int64_t)nz_random_below(&random, 16), sizes[16] = {};
    int64_t points = nz_get_point_count(&grid);
    for (int64_t row = 0; row < points; row++) {
        int owner_count = 0;
        for (int64_t shard = 1; shard <= shards; shard++) {
            bool is_in_shard = nz_is_in_shard(&grid, nz_get_point_index(&grid, row),
                                              &(nz_run_options){.shard = shard, .shards = shards});
            owner_count += is_in_shard;
            sizes[shard - 1] += is_in_shard;
        }
        ck_assert_int_eq(owner_count, 1);
    }
    for (int64_t shard = 0; shard < shards; shard++)
        ck_assert_int_le(sizes[shard], 2 * points / shards + 1);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_point_is_assigned_once_and_jobs_are_split_only_at_the_end, 0,
                        50);
    tcase_add_loop_test(tests, shards_partition_the_points_evenly, 0, 50);
}
