#include "backend/entries.h"

void add_tests(TCase *tests) {
    add_entry_tests(tests);
}
