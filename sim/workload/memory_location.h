/* The choice between host and device memory for a job's tensors. */
#ifndef NZ_WORKLOAD_MEMORY_LOCATION_H
#define NZ_WORKLOAD_MEMORY_LOCATION_H

#include "workload/shapes.h"

/* Moves all the tensors to the thread's back end if one is there already, or if it has memory for
 * all of a point's arrays and for the operand cache. Otherwise each step transfers its own tiles.
 */
nz_status nz_choose_memory_location(const nz_workload_shape *shape, nz_tensor *tensors, int count,
                                    nz_error *error);

#endif
