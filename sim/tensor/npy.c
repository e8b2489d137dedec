/* NumPy's .npy files, versions 1 to 3. The header is a Python dict of three keys. */
#include "tensor/output.h"
#include "tensor/readers.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *code;
    nz_dtype type;
} types[] = {{"f4", NZ_F32}, {"f8", NZ_F64}, {"f2", NZ_F16}, {"i1", NZ_I8},
             {"i2", NZ_I16}, {"i4", NZ_I32}, {"i8", NZ_I64}, {"u1", NZ_U8},
             {"u2", NZ_U16}, {"u4", NZ_U32}, {"u8", NZ_U64}, {"b1", NZ_U8}};

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t\r\n");
}

/* The text after `'key':`, or nullptr. */
static const char *find_header_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found || (found[strlen(key)] != '\'' && found[strlen(key)] != '"'))
        return nullptr;
    found = skip_spaces(found + strlen(key) + 1);
    return *found == ':' ? skip_spaces(found + 1) : nullptr;
}

static nz_status read_type(const char *text, nz_file_entry *entry, nz_error *error) {
    if (*text != '\'' && *text != '"')
        return nz_bad_input(error, "a structured array is not read; save one of its fields");
    char order = *++text, code[16] = {};
    if (order && strchr("<>|=", order))
        text++;
    memcpy(code, text, NZ_MIN(strcspn(text, "'\""), sizeof code - 1));
    entry->swapped = order == (NZ_BIG_ENDIAN ? '<' : '>');
    for (int i = 0; i < NZ_COUNT(types); i++)
        if (strcmp(code, types[i].code) == 0) {
            entry->layout.type = types[i].type;
            return NZ_OK;
        }
    if (code[0] == 'f' && strtoul(code + 1, nullptr, 10) == sizeof(long double)) {
        entry->layout.type = NZ_F64;
        entry->long_double = true;
        return NZ_OK;
    }
    if (code[0] == 'O')
        return nz_bad_input(error,
                            "an array of objects is pickled, and a pickle can run code, so it "
                            "is never loaded; save numbers, with numpy.save(path, "
                            "array.astype('float32')) or numpy.savez(path, **arrays)");
    return nz_bad_input(error,
                        "the type '%s' is not read (allowed: floats, integers, bool); convert it "
                        "with numpy.save(path, array.astype('float32'))",
                        code);
}

static bool read_shape(const char *text, nz_tensor *layout) {
    if (*text != '(')
        return false;
    for (text = skip_spaces(text + 1); *text != ')';) {
        char *end;
        if (!isdigit((unsigned char)*text) || layout->rank == NZ_MAX_RANK)
            return false;
        layout->shape[layout->rank++] = strtoll(text, &end, 10);
        text = skip_spaces(end + (*end == 'L')); /* Python 2 wrote 3L */
        if (*text == ',')
            text = skip_spaces(text + 1);
        else if (*text != ')')
            return false;
    }
    return true;
}

static nz_status read_layout(const char *header, nz_file_entry *entry, nz_error *error) {
    const char *type = find_header_value(header, "descr"),
               *shape = find_header_value(header, "shape");
    const char *order = find_header_value(header, "fortran_order");
    if (!type || !shape || !order || (*order != 'T' && *order != 'F'))
        return nz_bad_input(error, ".npy header '%.80s': expected descr, fortran_order and shape",
                            header);
    NZ_TRY(read_type(type, entry, error));
    nz_tensor parsed = {};
    if (!read_shape(shape, &parsed))
        return nz_bad_input(error, "shape '%.40s': expected a tuple of at most %d sizes", shape,
                            NZ_MAX_RANK);
    NZ_TRY(nz_set_entry_layout(
        entry, nz_tensor_view(nullptr, entry->layout.type, parsed.rank, parsed.shape), error));
    for (int64_t axis = 0, stride = 1; *order == 'T' && axis < parsed.rank;
         stride *= parsed.shape[axis++])
        entry->layout.strides[axis] = stride;
    return NZ_OK;
}

nz_status nz_npy_read_header(nz_byte_reader *read_bytes, void *source, int64_t file_size,
                             nz_file_entry *entry, nz_error *error) {
    constexpr uint32_t MAX_HEADER_SIZE = 65535; /* only a structured array needs more than 1000 */
    unsigned char start[8];
    if (!read_bytes(source, start, sizeof start) || memcmp(start, NZ_NPY_MAGIC, 6) != 0)
        return nz_bad_input(error, "the .npy header is missing or truncated");
    const int version = start[6], length_size = version == 1 ? 2 : 4;
    if (version < 1 || version > 3)
        return nz_bad_input(error, ".npy version %d is not known (allowed: 1, 2, 3)", version);
    uint32_t stored_length = 0;
    const bool has_length = read_bytes(source, &stored_length, length_size);
    const uint32_t length = le32toh(stored_length);
    char header[MAX_HEADER_SIZE + 1];
    if (!has_length || length > MAX_HEADER_SIZE || !read_bytes(source, header, length))
        return nz_bad_input(error,
                            "header length %" PRIu32 ": expected at most %" PRIu32
                            " bytes, within the file's %" PRId64,
                            length, MAX_HEADER_SIZE, file_size);
    header[length] = '\0';
    NZ_TRY(read_layout(header, entry, error));
    entry->offset = (int64_t)sizeof start + length_size + length;
    if (entry->bytes > file_size - entry->offset)
        return nz_bad_input(
            error,
            "the file is truncated: shape %s needs %" PRId64 " bytes, and %" PRId64 " follow",
            nz_shape_to_text(&entry->layout).chars, entry->bytes, file_size - entry->offset);
    return NZ_OK;
}

static bool read_from_descriptor(void *descriptor, void *data, int64_t size) {
    return read(*(int *)descriptor, data, (size_t)size) == size;
}

nz_status nz_npy_read_contents(nz_tensor_file *file, nz_error *error) {
    nz_file_entry *entry;
    NZ_TRY(nz_add_entry(file, "", 0, &entry, error));
    return nz_npy_read_header(read_from_descriptor, &file->descriptor, file->opened.st_size, entry,
                              error);
}

nz_status nz_npy_write(const char *path, const nz_tensor *dense, nz_error *error) {
    size_t size = nz_dtype_size(dense->type);
    NZ_SCOPED(nz_text_free) nz_text header = {};
    nz_text_add(&header, "{'descr': '%cf%zu', 'fortran_order': False, 'shape': (",
                NZ_BIG_ENDIAN ? '>' : '<', size);
    for (int axis = 0; axis < dense->rank; axis++)
        nz_text_add(&header, "%s%" PRId64, axis ? ", " : "", dense->shape[axis]);
    nz_text_add(&header, "%s), }", dense->rank == 1 ? "," : "");
    unsigned char prefix[10] = NZ_NPY_MAGIC "\1";
    /* The format asks that the data start at a multiple of 64. */
    nz_text_add(&header, "%*s\n", (int)(63 - (sizeof prefix + header.length) % 64), "");
    NZ_TRY(nz_check_text(&header, error));
    prefix[8] = header.length & 0xff;
    prefix[9] = header.length >> 8 & 0xff;

    NZ_SCOPED(nz_output_discard) nz_output output = {};
    NZ_TRY(nz_output_begin(path, &output, error));
    NZ_TRY(nz_output_write(&output, prefix, sizeof prefix, error));
    NZ_TRY(nz_output_write(&output, header.chars, header.length, error));
    NZ_TRY(nz_output_write(&output, dense->data, (size_t)nz_tensor_count(dense) * size, error));
    return nz_output_commit(&output, error);
}
