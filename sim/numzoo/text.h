/* Users' text, such as the names of tensors, made safe to display. */
#ifndef NUMZOO_TEXT_H
#define NUMZOO_TEXT_H

#include "numzoo/status.h"

/* Copies UTF-8 text with each control character, line separator and bidirectional control written
 * as \uXXXX, and each invalid byte as '?'. Writes at most `size` bytes, counting the NUL, and never
 * part of a character or escape. Returns the number of bytes of `text` that it consumed. */
NZ_API size_t nz_escape_text(const char *text, char *escaped, size_t size);

#endif
