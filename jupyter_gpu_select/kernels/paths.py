"""Notebook paths as Jupyter's API writes them."""

import posixpath
import re
import sys

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def normal_path(path: str) -> str | None:
    """The one spelling of a path under the root, or None if it leads elsewhere."""
    path = path.removeprefix("RTC:")  # the drive of real-time collaboration
    if sys.platform == "win32":
        path = path.replace("\\", "/")
    path = posixpath.normpath(path.strip("/"))
    outside = path.partition("/")[0] in (".", "..") or (sys.platform == "win32" and ":" in path)
    return None if outside or "\0" in path else path


def session_path(path: object, name: object) -> str | None:
    """JupyterLab starts a session at `folder/<uuid>`, and gives its real path only after the launch."""
    if not isinstance(path, str):
        return None
    folder, last = posixpath.split(path.removeprefix("RTC:"))
    if _UUID.fullmatch(last) and isinstance(name, str) and name:
        path = posixpath.join(folder, name.removeprefix("RTC:"))
    return normal_path(path)
