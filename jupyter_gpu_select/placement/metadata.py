"""A notebook's needs, from its file. Metadata comes from strangers, so nothing in it is an error of ours."""

import json
import os
import stat
from contextlib import suppress
from dataclasses import dataclass

from .errors import Invalid, quoted
from .needs import Needs, parse_needs

# nbformat sorts keys and indents by one, which puts the notebook's metadata after its large outputs.
_TOP_LEVEL = b'\n "metadata": '
_TAIL = 2**20  # bytes


@dataclass(frozen=True)
class Declared:
    needs: Needs | None = None
    problem: str | None = None


def declared_in(metadata: object) -> Declared:
    if not isinstance(metadata, dict):
        return Declared()
    ours = metadata.get("gpu_select")
    try:
        if ours is not None and not isinstance(ours, dict):
            raise Invalid(f'gpu_select is {quoted(ours)}, but must be an object with "needs" in it.')
        if ours and ours.get("needs") is not None:
            return Declared(parse_needs(ours["needs"]))
        if ours and "needs" not in ours:
            raise Invalid(f'gpu_select has {quoted(min(ours))}, but no "needs".')
    except Invalid as error:
        return Declared(problem=f"The needs in this notebook's metadata are ignored. {error}")
    accelerator = metadata.get("accelerator")  # Colab's
    return Declared(
        Needs() if isinstance(accelerator, str) and accelerator.strip().upper() == "GPU" else None
    )


def declared_by(file: str | os.PathLike[str]) -> Declared:
    """Blocks. A file that is missing or no notebook declares nothing."""
    with suppress(OSError, ValueError, RecursionError):
        if stat.S_ISREG(os.stat(file).st_mode):
            return declared_in(_metadata(file))
    return Declared()


def _metadata(file: str | os.PathLike[str]) -> object:
    with open(file, "rb") as stream:
        sorted_keys = stream.read(16).replace(b"\r", b"").startswith(b'{\n "cells"')
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL))
        _, found, rest = stream.read().rpartition(_TOP_LEVEL)
        if sorted_keys and found:
            return json.JSONDecoder().raw_decode(rest.decode())[0]
        stream.seek(0)
        data = stream.read()
    utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not utf16 and b'"gpu_select"' not in data and b'"accelerator"' not in data:
        return None
    notebook = json.loads(data)
    return notebook.get("metadata") if isinstance(notebook, dict) else None
