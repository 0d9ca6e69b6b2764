"""A CUDA program that needs nothing but the driver. Run as a script, under the environment to be checked.

It prints the UUIDs that it sees. Then, for each size it is sent, it takes that many bytes on cuda:0.
"""

import ctypes
import json
import sys
import uuid

NO_DEVICE = 100


def main():
    cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")

    def call(name, *args):
        if code := getattr(cuda, name)(*args):
            sys.exit(f"{name} failed with CUDA error {code}.")

    count, devices, uuids = ctypes.c_int(0), [], []
    if cuda.cuInit(0) != NO_DEVICE:
        call("cuInit", 0)
        call("cuDeviceGetCount", ctypes.byref(count))
    # The first version gives a MIG instance its GPU's UUID.
    get_uuid = "cuDeviceGetUuid_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid"
    for ordinal in range(count.value):
        device, raw = ctypes.c_int(), ctypes.create_string_buffer(16)
        call("cuDeviceGet", ctypes.byref(device), ordinal)
        call(get_uuid, raw, device)
        devices.append(device)
        uuids.append(str(uuid.UUID(bytes=raw.raw)))
    print(json.dumps(uuids), flush=True)

    for line in sys.stdin:
        context, address, size = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_size_t(int(line))
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), devices[0])
        call("cuCtxSetCurrent", context)
        call("cuMemAlloc_v2", ctypes.byref(address), size)
        # Where memory is unified or paged, it is not taken until it is written.
        call("cuMemsetD8_v2", address, ctypes.c_ubyte(1), size)
        call("cuCtxSynchronize")
        print(size.value, flush=True)


if __name__ == "__main__":
    main()
