"""A CUDA program that needs nothing but the driver. Run as a script, under the environment to be checked.

For each size it is sent, it takes that many bytes on cuda:0.
"""

import ctypes
import sys


def main():
    cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")

    def call(name, *args):
        if code := getattr(cuda, name)(*args):
            sys.exit(f"{name} failed with CUDA error {code}.")

    device = ctypes.c_int()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    for line in sys.stdin:
        context, address, size = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_size_t(int(line))
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        call("cuCtxSetCurrent", context)
        call("cuMemAlloc_v2", ctypes.byref(address), size)
        # Where memory is unified or paged, it is not taken until it is written.
        call("cuMemsetD8_v2", address, ctypes.c_ubyte(1), size)
        call("cuCtxSynchronize")
        print(size.value, flush=True)


if __name__ == "__main__":
    main()
