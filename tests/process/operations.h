/* Public calls that together reach every kind of parallel region, parser and printer. */
#ifndef NZ_TESTS_PROCESS_OPERATIONS_H
#define NZ_TESTS_PROCESS_OPERATIONS_H

#include "support/support.h"

extern const int operation_count, first_workload_operation, workload_operation_count;

/* Runs one operation and hashes its results. It does no floating-point arithmetic of its own,
 * and reports a failure in test_error. A workload's job is cached until free_cached_job. */
nz_status run_operation(int index, uint64_t *hash);
void free_cached_job(void);

/* The hash of an operation that must succeed, on a new job. */
uint64_t hash_operation(int index);

void add_caller_state_tests(TCase *tests);
void add_interrupt_tests(TCase *tests);
void add_thread_tests(TCase *tests);

#endif
