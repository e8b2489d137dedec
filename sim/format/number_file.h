/* Lists of numbers in text files, as people, spreadsheets and pandas save them. */
#ifndef NZ_FORMAT_NUMBER_FILE_H
#define NZ_FORMAT_NUMBER_FILE_H

#include "base/error.h"
#include "numzoo/plugin.h"

/* Reads one row or one column into the argument's `list` and `count`. No cell is dropped: one that
 * is not a number is refused, with its line and column. `is_value_set` says that the list's length
 * is checked nowhere else, so a first line that may be pandas' header is refused too. */
nz_status nz_read_number_file(const char *path, bool is_value_set, nz_argument *argument,
                              nz_error *error);

/* Reads numbers that commas, semicolons or white space separate, in any number of lines. */
nz_status nz_parse_number_list(const char *text, size_t length, nz_argument *argument,
                               nz_error *error);

#endif
