"""Builds the stand-in libraries, once for each version of their source."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def nvml_include():
    import nvidia

    for folder in nvidia.__path__:
        for header in Path(folder).glob("*/include/nvml.h"):
            return header.parent
    raise FileNotFoundError("nvml.h is missing. Install nvidia-nvml-dev.")


def build(source, name, flags=()):
    """Compile `source`, a file beside this one, and return the path of the library `name`."""
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-O1", "-Wall", *flags]
    digest = hashlib.sha256(repr(command).encode())
    for path in [HERE / source, *sorted(HERE.glob("*.h"))]:
        digest.update(path.read_bytes())
    cache = Path(tempfile.gettempdir(), f"gpu-select-stand-ins-{os.getuid()}")
    cache.mkdir(mode=0o700, exist_ok=True)
    if cache.stat().st_uid != os.getuid():
        raise PermissionError(f"{cache} belongs to another user. Set TMPDIR to a folder of your own.")
    library = cache / digest.hexdigest()[:16] / name
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        # Parallel workers may build at once: each writes its own file, and the rename is atomic.
        draft = library.with_name(f"draft-{os.getpid()}")
        subprocess.run([*command, f"-Wl,-soname,{name}", "-o", draft, HERE / source], check=True)
        draft.replace(library)
    return library
