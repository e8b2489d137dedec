#include "sweep/dispatch.h"

static nz_claim claim_job(nz_dispatcher *dispatcher) {
    int64_t start = dispatcher->first_unclaimed, end = start;
    while (end < dispatcher->count && dispatcher->points[end].job == dispatcher->points[start].job)
        end++;
    dispatcher->first_unclaimed = end;
    return (nz_claim){start, start, end};
}

/* Stealing a claim's last point recomputes the reference, which pays only while the owner is
 * still on the claim's first point. */
static int64_t count_stealable_points(const nz_claim *claim) {
    int64_t remaining_count = claim->end - claim->next;
    return remaining_count > 1 || claim->next == claim->start + 1 ? (remaining_count + 1) / 2 : 0;
}

static nz_claim split_largest_claim(nz_dispatcher *dispatcher) {
    nz_claim *largest = dispatcher->claims;
    for (int rank = 1; rank < dispatcher->ranks; rank++)
        if (count_stealable_points(&dispatcher->claims[rank]) > count_stealable_points(largest))
            largest = &dispatcher->claims[rank];
    int64_t end = largest->end;
    largest->end -= count_stealable_points(largest);
    return (nz_claim){largest->end, largest->end, end};
}

int64_t nz_claim_next_point(nz_dispatcher *dispatcher, int rank) {
    nz_claim *own = &dispatcher->claims[rank];
    if (own->next == own->end)
        *own = dispatcher->first_unclaimed < dispatcher->count ? claim_job(dispatcher)
                                                               : split_largest_claim(dispatcher);
    return own->next < own->end ? dispatcher->points[own->next++].index : -1;
}
