/* Displaying users' text, whatever the caller's locale. */
#ifndef NZ_BASE_UNICODE_H
#define NZ_BASE_UNICODE_H

#include "numzoo/text.h"

/* The terminal columns that text from nz_escape_text occupies: two for a CJK character, none for a
 * combining mark. */
int nz_get_display_width(const char *escaped);

#endif
