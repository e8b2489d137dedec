#include "format/number_file.h"

#include "base/memory.h"
#include "base/text.h"
#include "tensor/input.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int64_t MAX_FILE_BYTES = 32 << 20;
#define BLANKS " \t"
#define WHITE_SPACE " \t\r\n"

/* Numbers are appended to `argument`, whose list has capacity for all that the text can hold. */
typedef struct {
    nz_argument *argument;
    bool has_decimal_point, has_decimal_comma;
} number_parser;

static nz_status allocate_list(size_t text_length, nz_argument *argument, nz_error *error) {
    argument->list = calloc(text_length / 2 + 1, sizeof *argument->list);
    return argument->list ? NZ_OK : nz_out_of_memory(error);
}

static char *unquote_in_place(char *cell) {
    size_t length = strlen(cell);
    if (length < 2 || !strchr("\"'", *cell) || cell[length - 1] != *cell)
        return cell;
    cell[length - 1] = '\0';
    return nz_trim_in_place(cell + 1);
}

/* The offset of the first of `characters` outside double quotes, or of the end. */
static size_t find_unquoted(const char *text, const char *characters) {
    size_t offset = 0;
    for (bool quoted = false; text[offset] && (quoted || !strchr(characters, text[offset]));)
        quoted ^= text[offset++] == '"';
    return offset;
}

/* If a comma has no white space around it, as in "0,5 1,5", white space is not a delimiter,
 * because decimal commas would then be parsed as additional numbers. */
static const char *detect_delimiters(const char *row) {
    if (row[find_unquoted(row, ";")])
        return ";";
    if (row[find_unquoted(row, ",")] &&
        fnmatch("*[!" WHITE_SPACE "],[!" WHITE_SPACE "]*", row, 0) == 0)
        return ",";
    return strstr(row, "\t\t") && !strchr(row, ',') ? "\t" : WHITE_SPACE ",";
}

static nz_status parse_cell(number_parser *parser, char *cell, bool allows_decimal_comma,
                            nz_error *error) {
    if (!*cell)
        return nz_bad_input(error, "the cell is empty (expected a number)");
    char *comma = allows_decimal_comma ? strchr(cell, ',') : nullptr;
    parser->has_decimal_point |= strchr(cell, '.') != nullptr;
    parser->has_decimal_comma |= comma != nullptr;
    if (comma)
        *comma = '.';
    nz_argument *argument = parser->argument;
    bool is_number = nz_parse_double(cell, &argument->list[argument->count]);
    if (comma)
        *comma = ',';
    if (is_number && !(parser->has_decimal_point && parser->has_decimal_comma)) {
        argument->count++;
        return NZ_OK;
    }
    bool suggests_decimal_comma =
        is_number ||
        (!cell[strspn(cell, "+-.,0123456789eE" WHITE_SPACE)] && strpbrk(cell, "," WHITE_SPACE));
    return nz_bad_input(error, "'%.40s' is %s%s", cell, is_number ? "ambiguous" : "not a number",
                        suggests_decimal_comma
                            ? "; write decimals with a point, and use one kind of separator"
                            : "");
}

/* Delimiters at the end are a spreadsheet's padding, or the comma after a line of an array. */
static nz_status parse_row(number_parser *parser, char *row, nz_error *error) {
    const char *delimiters = detect_delimiters(row);
    for (int64_t column = 1; row[strspn(row, ",;" WHITE_SPACE)]; column++) {
        char *end = row + find_unquoted(row, delimiters), *next = end + (*end != '\0');
        if (*delimiters == ' ') { /* white space, with at most one comma in it */
            next = end + strspn(end, WHITE_SPACE);
            next += *next == ',';
            next += strspn(next, WHITE_SPACE);
        }
        *end = '\0';
        char *cell = unquote_in_place(nz_trim_in_place(row));
        NZ_TRY(nz_add_error_context(parse_cell(parser, cell, *delimiters == ';', error), error,
                                    "column %" PRId64, column));
        row = next;
    }
    return NZ_OK;
}

nz_status nz_parse_number_list(const char *text, size_t length, nz_argument *argument,
                               nz_error *error) {
    NZ_SCOPED(nz_malloc_cleanup) char *copy = strndup(text, length);
    if (!copy)
        return nz_out_of_memory(error);
    NZ_TRY(allocate_list(length, argument, error));
    return parse_row(&(number_parser){.argument = argument}, nz_trim_in_place(copy), error);
}

/* As #N/A, #DIV/0!, #NAME?, their translations, such as #WERT! and #NV, and the ### of a column
 * that is too narrow. */
static bool is_spreadsheet_error(const char *text) {
    size_t length = strcspn(text, ",;\"" BLANKS);
    for (size_t i = 0; i < length; i++)
        if (islower((unsigned char)text[i]))
            return false;
    const bool is_too_narrow =
        length > 1 && strspn(text, "#") == length && strspn(text + length, ",;\t") > 0;
    return is_too_narrow || strchr("!?", text[length - 1]) || memchr(text, '/', length) ||
           (length == strlen("#NV") && strncmp(text, "#NV", length) == 0);
}

/* A '#' that directly follows a delimiter and precedes text is a cell, not a comment. Returns
 * whether there was a comment; a run of '#' alone may be a cell, so it counts as an empty one. */
static bool remove_comment(char *line) {
    char *mark = line + find_unquoted(line, "#");
    if (!*mark || is_spreadsheet_error(mark) ||
        (mark > line && strchr(",;", mark[-1]) && !strchr(BLANKS, mark[1])))
        return false;
    const bool is_only_marks = mark[1] && !mark[strspn(mark, "#")];
    *mark = '\0';
    return !is_only_marks;
}

/* A title or a column's name, as opposed to a mistyped number or a marker of a missing value. */
static bool is_header(const char *line) {
    static const char missing_value[] = "@(na|n/a|nan|null|none|inf|infinity|true|false|err:*)";
    line += strspn(line, "\"'");
    /* These lead bytes leave out symbols, typographic minus signs and full-width digits. */
    unsigned char first = (unsigned char)*line;
    if (!isalpha(first) && (first < 0xc3 || first == 0xe2 || first > 0xed))
        return false;
    if (fnmatch("*[.,;\t]?(\")?([-+])[0-9]*", line, FNM_EXTMATCH) == 0)
        return false;
    char first_cell[16];
    snprintf(first_cell, sizeof first_cell, "%.*s", (int)strcspn(line, "\"',;"), line);
    return fnmatch(missing_value, first_cell, FNM_EXTMATCH | FNM_CASEFOLD) != 0;
}

/* Returns the next line and advances `*rest`, which is nullptr after the last. Python's csv module
 * ends lines in "\r\r\n" on Windows. */
static char *split_line(char **rest) {
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    size_t carriage_return_count = strspn(end, "\r");
    *rest = !*end ? nullptr
                  : end + (end[carriage_return_count] == '\n' ? carriage_return_count + 1
                                                              : carriage_return_count);
    *end = '\0';
    return line;
}

/* pandas names an unnamed column 0, so a leading 0 counts as a value only in an ascending list. */
static nz_status check_zero_is_a_value(const nz_argument *argument, int64_t line_number,
                                       nz_error *error) {
    for (int64_t i = 1; i < argument->count; i++)
        if (argument->list[i] <= argument->list[i - 1])
            return nz_bad_input(error,
                                "line %" PRId64 ": '0' may be a value or the header that pandas "
                                "writes; write a value as 0.0, or save with header=False",
                                line_number);
    return NZ_OK;
}

static nz_status parse_lines(char *text, bool is_csv, bool is_value_set, nz_argument *argument,
                             nz_error *error) {
    number_parser parser = {.argument = argument};
    int64_t row_count = 0, blank_line = 0, zero_line = 0;
    bool has_header = false;
    for (int64_t line_number = 1; text; line_number++) {
        char *line = split_line(&text);
        bool has_comment = remove_comment(line);
        line = nz_trim_in_place(line);
        if (!line[strspn(line, ",;" BLANKS)]) {
            /* A spreadsheet saves an empty cell of a column as a line without text. */
            blank_line = has_comment ? 0 : row_count > 0 && (is_csv || *line) ? line_number : 0;
            continue;
        }
        if (row_count == 0 && is_header(line)) {
            has_header = true;
            continue;
        }
        if (blank_line && argument->count == row_count)
            return nz_bad_input(error, "line %" PRId64 ": the cell is empty (expected a number)",
                                blank_line);
        if (row_count++ == 0 && !has_header && (!strcmp(line, "0") || !strcmp(line, "\"0\"")))
            zero_line = line_number;
        nz_status status = parse_row(&parser, line, error);
        /* An index column, or decimal commas, would otherwise be parsed as additional numbers. */
        if (status == NZ_OK && row_count > 1 && argument->count > row_count)
            status =
                nz_bad_input(error, "the file holds a table (allowed: one row or one column of "
                                    "numbers); write decimals with a point, and from pandas "
                                    "save with index=False, header=False");
        NZ_TRY(nz_add_error_context(status, error, "line %" PRId64, line_number));
    }
    return is_value_set && zero_line ? check_zero_is_a_value(argument, zero_line, error) : NZ_OK;
}

nz_status nz_read_number_file(const char *path, bool is_value_set, nz_argument *argument,
                              nz_error *error) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
    NZ_TRY(nz_read_text_file(path, MAX_FILE_BYTES, &text, error));
    NZ_TRY(allocate_list(strlen(text), argument, error));
    size_t start = strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    bool is_csv = fnmatch("*.csv", path, FNM_CASEFOLD) == 0;
    return nz_add_error_context(parse_lines(text + start, is_csv, is_value_set, argument, error),
                                error, "%s", path);
}
