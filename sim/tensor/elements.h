/* Tensor elements: what the host and the device share. */
#ifndef NZ_TENSOR_ELEMENTS_H
#define NZ_TENSOR_ELEMENTS_H

#include "base/host_device.h"
#include "numzoo/detail/half.h"
#include "numzoo/tensor.h"

#include <math.h>
#include <string.h>

/* Dividing by the lowest set bit removes the trailing zeros. */
NZ_HOST_DEVICE bool nz_fits_binary64(uint64_t magnitude) {
    return magnitude >> 53 == 0 || magnitude / (magnitude & (0 - magnitude)) >> 53 == 0;
}

#define NZ_INEXACT_INTEGER_MESSAGE                                                                 \
    "an integer in the tensor has more than 53 significant bits, so binary64 cannot hold it"

/* An address, with its floating-point nz_dtype in the top bits. A gather replaces it by its value.
 */
typedef union {
    uint64_t tagged_address;
    double value;
} nz_gather_entry;

constexpr int NZ_TYPE_TAG_SHIFT = 60;

#endif
