"""Whether a build of a framework can run on a driver, and on a card."""

import re
from typing import Literal

from .facts import Framework

Version = tuple[int, int]
Fit = Literal["fits", "compiled_on_use", "too_new", "too_old", "not_listed"]

# By CUDA's major version: the oldest Linux driver, and the oldest compute capability.
OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
_OLDEST_CARD = {11: (3, 5), 12: (5, 0), 13: (7, 5)}
# By a compute capability's major version: the first CUDA that compiles for it.
_FIRST_CUDA = {8: (11, 0), 9: (11, 8), 10: (12, 8), 11: (13, 0), 12: (12, 8)}

_TARGET = re.compile(r"(sm|compute)_(\d{1,2})(\d)([af]?)")


def version(text: str | None) -> Version | None:
    found = re.match(r"(\d{1,4})\.(\d{1,4})", text or "")
    return (int(found[1]), int(found[2])) if found else None


def driver_too_old(build: str | None, driver: str | None) -> bool:
    """Both are CUDA versions. From CUDA 11 on, any driver of the same major version will do."""
    needs, has = version(build), version(driver)
    if not needs or not has:
        return False
    return needs[0] > has[0] if needs[0] >= 11 else needs > has


def first_cuda(architecture: str | None) -> str | None:
    capability = version(architecture)
    first = _FIRST_CUDA.get(capability[0]) if capability else None
    return f"{first[0]}.{first[1]}" if first else None


def fit(framework: Framework, architecture: str | None) -> Fit:
    """What is unknown is taken to fit."""
    if framework.build == "rocm":
        listed = [name.split(":")[0] for name in framework.architectures]
        known = architecture and listed and not any("generic" in name for name in listed)
        return "not_listed" if known and architecture not in listed else "fits"
    if not (card := version(architecture)):
        return "fits"
    matches = filter(None, map(_TARGET.fullmatch, framework.architectures))
    if targets := [(found[1], (int(found[2]), int(found[3])), found[4]) for found in matches]:
        return _fit_targets(card, targets, framework.name)
    # It compiles as it goes, so its CUDA version sets the bounds.
    if not (cuda := version(framework.cuda_version)):
        return "fits"
    if card < _OLDEST_CARD.get(min(cuda[0], max(_OLDEST_CARD)), (0, 0)):
        return "too_old"
    return "compiled_on_use" if cuda < _FIRST_CUDA.get(card[0], (0, 0)) else "fits"


def _fit_targets(card: Version, targets: list[tuple[str, Version, str]], name: str) -> Fit:
    """Machine code (sm_) serves the later cards of its generation, and PTX (compute_) every later card."""
    usable = [
        (kind, target)
        for kind, target, suffix in targets
        if (target == card if suffix == "a" else target <= card)
        and (target[0] == card[0] or (kind == "compute" and not suffix))
    ]
    # TensorFlow's compute_90 stands for machine code too.
    if any(target[0] == card[0] and (kind == "sm" or name == "TensorFlow") for kind, target in usable):
        return "fits"
    if usable:
        return "compiled_on_use"
    if card < min(target for _, target, _ in targets):
        return "too_old"
    return "too_new" if card > max(target for _, target, _ in targets) else "not_listed"
