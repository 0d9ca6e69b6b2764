"""The settings that a server started here would have, and the flags on top."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

from jupyter_core.paths import jupyter_config_dir, jupyter_config_path

from ..config import Settings, read_settings
from .terminal import complain

# Later ones win. An extension's own file gives way to the server's.
_NAMES = ("jupyter_lab_config", "jupyter_gpu_select_config", "jupyter_config", "jupyter_server_config")

Flags = Mapping[str, Sequence[str]]
Config = dict[str, dict[str, Any]]


def config_files() -> list[str]:
    """Those that exist, the weakest first."""
    folders = jupyter_config_path()
    if jupyter_config_dir() not in folders:
        folders.insert(0, jupyter_config_dir())
    files = (
        os.path.join(folder, name + extension)
        for name in _NAMES
        for folder in reversed(folders)
        for extension in (".py", ".json")
    )
    return [file for file in files if os.path.isfile(file)]


def load_config() -> tuple[Config, list[str]]:
    """What the files come to, and why any is ignored, as a server would ignore it."""
    config: Config = {"GPUSelect": {}, "ServerApp": {}}
    problems = []
    for file in config_files():
        try:
            content = _run(file) if file.endswith(".py") else _parse(file)
            config = {name: _merged(name, section, content) for name, section in config.items()}
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}".rstrip(".")
            problems.append(f"{file} is ignored, because reading it fails with {cause}. Correct the file.")
    return config, problems


def _run(file: str) -> Mapping[str, Any]:
    from traitlets.config.loader import PyFileConfigLoader  # late: it is slow to load

    with redirect_stdout(sys.stderr):  # a file that prints must not spoil JSON or CSV
        return PyFileConfigLoader(os.path.basename(file), path=os.path.dirname(file)).load_config()


def _parse(file: str) -> Mapping[str, Any]:
    with open(file, encoding="utf-8") as stream:  # as Jupyter does, which refuses a byte order mark too
        content = json.load(stream)
    if not isinstance(content, dict):
        raise ValueError("it holds no JSON object")
    if content.get("version", 1) != 1:
        raise ValueError("its version is not 1")
    return content


def _merged(name: str, section: Mapping[str, Any], content: Mapping[str, Any]) -> dict[str, Any]:
    more = content.get(name, {})
    if not isinstance(more, dict):
        raise ValueError(f"{name} is no object")
    # c.GPUSelect.allowed_devices.append(0) adds to what an earlier file set.
    return {**section} | {
        key: value.merge_into(section[key])
        if key in section and hasattr(type(value), "merge_into")
        else value
        for key, value in more.items()
    }


def settings_from(config: Config, problems: Sequence[str], flags: Flags) -> Settings:
    given = {name: values[0] if len(set(values)) == 1 else list(values) for name, values in flags.items()}
    settings = read_settings({"GPUSelect": config["GPUSelect"] | given})
    return replace(settings, problems=(*problems, *settings.problems))


def load_settings(flags: Flags) -> Settings:
    """Names each wrong one on stderr."""
    settings = settings_from(*load_config(), flags)
    for problem in settings.problems:
        complain(problem)
    return settings
