/* Each cell in the order of the columns, text with its NUL; then each tensor's rank (-1 for none),
 * shape and values. Numbers are in the machine's byte order. */
#include "sweep/record.h"

#include "tensor/tensor.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

constexpr size_t NUMBER_SIZE = 8;

/* One traversal of a record measures, writes or reads it, so that the three cannot disagree. */
typedef struct {
    enum { MEASURE, WRITE, READ } mode;
    char *bytes;
    size_t position, size;
} byte_stream;

/* Transfers the bytes at `*data`. To read is to point `*data` into the stream. */
static bool transfer_array(byte_stream *stream, void **data, size_t size) {
    if (size > stream->size - stream->position)
        return false;
    if (stream->mode == WRITE)
        memcpy(stream->bytes + stream->position, *data, size);
    if (stream->mode == READ)
        *data = stream->bytes + stream->position;
    stream->position += size;
    return true;
}

static bool transfer_numbers(byte_stream *stream, void *numbers, int64_t count) {
    void *source = numbers;
    const size_t size = (size_t)count * NUMBER_SIZE;
    return transfer_array(stream, &source, size) && memmove(numbers, source, size);
}

static bool transfer_text(byte_stream *stream, const char **text) {
    void *chars = (char *)(*text ? *text : "");
    size_t length = stream->mode == READ
                        ? strnlen(stream->bytes + stream->position, stream->size - stream->position)
                        : strlen(chars);
    bool succeeded = transfer_array(stream, &chars, length + 1);
    *text = chars;
    return succeeded;
}

static bool transfer_tensor(byte_stream *stream, nz_tensor *tensor) {
    int64_t rank = tensor->data ? tensor->rank : -1;
    if (!transfer_numbers(stream, &rank, 1) || rank > NZ_MAX_RANK ||
        !transfer_numbers(stream, tensor->shape, NZ_MAX(rank, 0)))
        return false;
    if (rank < 0)
        return true;
    *tensor = nz_tensor_view(tensor->data, NZ_F64, (int)rank, tensor->shape);
    return nz_tensor_check(tensor, nullptr) == NZ_OK &&
           transfer_array(stream, &tensor->data, (size_t)nz_tensor_count(tensor) * NUMBER_SIZE);
}

static bool transfer_record(byte_stream *stream, nz_record *record) {
    for (int i = 0; i < nz_stored_column_count; i++) {
        void *cell = nz_get_cell(&record->row, &nz_columns[i]);
        if (!(nz_columns[i].kind == NZ_TEXT_COLUMN ? transfer_text(stream, cell)
                                                   : transfer_numbers(stream, cell, 1)))
            return false;
    }
    return transfer_tensor(stream, &record->output) && transfer_tensor(stream, &record->reference);
}

char *nz_record_encode(nz_record record, size_t prefix_size, size_t *size) {
    byte_stream counter = {MEASURE, nullptr, prefix_size, SIZE_MAX};
    transfer_record(&counter, &record);
    *size = counter.position;
    byte_stream writer = {WRITE, malloc(*size), prefix_size, *size};
    if (writer.bytes)
        transfer_record(&writer, &record);
    return writer.bytes;
}

bool nz_record_decode(const char *bytes, size_t size, nz_record *record) {
    byte_stream reader = {READ, (char *)bytes, 0, size};
    *record = (nz_record){};
    return transfer_record(&reader, record) && reader.position == size;
}

uint64_t nz_hash_record_layout(void) {
    uint64_t hash = 0;
    for (int i = 0; i < nz_stored_column_count; i++)
        hash = XXH3_64bits_withSeed(nz_columns[i].name, strlen(nz_columns[i].name),
                                    hash + nz_columns[i].kind);
    return hash;
}
