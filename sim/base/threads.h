/* numzoo's thread count, which is separate from OpenMP's, and the threads that can be created. */
#ifndef NZ_BASE_THREADS_H
#define NZ_BASE_THREADS_H

/* An upper bound on the threads of a region that this thread starts next. Starts no thread. */
int nz_get_thread_count(void);

/* Makes OpenMP start that many threads, or fewer under a resource limit, and returns the count. */
int nz_start_thread_pool(void);

#endif
