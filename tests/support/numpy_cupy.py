"""A CuPy made of NumPy, so that a bench goes through its steps with no GPU and without loading PyTorch."""

CUPY = """
import os, time, types, numpy
__version__, copyto, asnumpy = "0.0", numpy.copyto, numpy.asarray

while not os.path.exists({gate!r}):
    time.sleep(0.05)

class Array(numpy.ndarray):
    def set(self, host):
        self[...] = host

def asarray(host):
    return host.view(Array)

cuda = types.SimpleNamespace(runtime=types.SimpleNamespace(
    memGetInfo=lambda: (2**24, 0),
    getDeviceProperties=lambda ordinal: dict(major=7),
    deviceSynchronize=lambda: None,
))
"""


def stand_in(folder, cupy=True, gate=None):
    """Variables that hide PyTorch and, if `cupy`, offer this one. It loads once the file `gate` exists."""
    folder.mkdir()
    hidden = ["torch"] if cupy else ["torch", "cupy"]
    (folder / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({hidden}))")
    (folder / "cupy.py").write_text(CUPY.format(gate=str(gate or folder)))
    return {"PYTHONPATH": str(folder), "OPENBLAS_NUM_THREADS": "1"}
