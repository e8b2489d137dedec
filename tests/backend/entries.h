#ifndef NZ_TESTS_BACKEND_ENTRIES_H
#define NZ_TESTS_BACKEND_ENTRIES_H

#include "support/support.h"

/* The cases of the table's entries. They run on the calling thread's back end. */
void add_entry_tests(TCase *tests);

#endif
