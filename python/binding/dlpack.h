/* The parts of the DLPack 1.3 ABI that the binding uses, under the specification's names:
 * https://dmlc.github.io/dlpack/latest/c_api.html */
#ifndef NZ_BINDING_DLPACK_H
#define NZ_BINDING_DLPACK_H

#include <stdint.h>

constexpr uint32_t DLPACK_MAJOR_VERSION = 1;
constexpr uint32_t DLPACK_MINOR_VERSION = 3;
constexpr uint64_t DLPACK_FLAG_BITMASK_READ_ONLY = 1;

typedef enum : int32_t { kDLCPU = 1, kDLCUDA = 2, kDLCUDAHost = 3 } DLDeviceType;

typedef enum : uint8_t {
    kDLInt = 0,
    kDLUInt = 1,
    kDLFloat = 2,
    kDLBfloat = 4,
    kDLBool = 6,
    kDLFloat8_e4m3fn = 10,
    kDLFloat8_e4m3fnuz = 11,
    kDLFloat8_e5m2 = 12,
    kDLFloat8_e5m2fnuz = 13,
    kDLFloat8_e8m0fnu = 14
} DLDataTypeCode;

typedef struct {
    uint32_t major, minor;
} DLPackVersion;

typedef struct {
    DLDeviceType device_type;
    int32_t device_id;
} DLDevice;

typedef struct {
    DLDataTypeCode code;
    uint8_t bits;
    uint16_t lanes;
} DLDataType;

typedef struct {
    void *data; /* may be null if the tensor is empty */
    DLDevice device;
    int32_t ndim;
    DLDataType dtype;
    int64_t *shape;
    int64_t *strides; /* in elements; before version 1.2, null means row-major */
    uint64_t byte_offset;
} DLTensor;

/* The content of a capsule named "dltensor_versioned". One named "dltensor", from before version
 * 1.0, holds a struct whose first member is the DLTensor. */
typedef struct DLManagedTensorVersioned {
    DLPackVersion version; /* under another major version, no later member may be read */
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;

/* The content of the capsule `__dlpack_c_exchange_api__` of an array class. Its functions
 * synchronize no stream, and return 0, or -1 with a Python exception set. */
typedef struct {
    DLPackVersion version;
    void *prev_api;
    void (*managed_tensor_allocator)(void);              /* unused */
    void (*managed_tensor_from_py_object_no_sync)(void); /* unused */
    int (*managed_tensor_to_py_object_no_sync)(DLManagedTensorVersioned *tensor, void **object);
    int (*dltensor_from_py_object_no_sync)(void *object, DLTensor *tensor);
    int (*current_work_stream)(DLDeviceType device_type, int32_t device_id, void **stream);
} DLPackExchangeAPI;

#endif
