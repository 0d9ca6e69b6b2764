"""The one place that hooks Jupyter. It wraps live objects, and so leaves `*_class` settings to others.

A kernelspec's `env` is merged in late, and a restart replays cached arguments. The only seam after both is
the private `_async_launch_kernel`, which is unchanged since jupyter_client 8.0.
"""

import inspect
import os
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Protocol

from jupyter_client.localinterfaces import is_local_ip
from jupyter_client.manager import KernelManager
from jupyter_client.provisioning.factory import KernelProvisionerFactory
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from ..placement.errors import Refusal
from .launch import Launch, Plan
from .launcher import Launcher
from .notebooks import Notebooks
from .paths import normal_path
from .sessions import Session, Sessions

_CONTENTS_EVENTS = "https://events.jupyter.org/jupyter_server/contents_service/v1"

# Carries a session's plan to the factory, which takes it out: tasks that start later inherit the context.
_handover: ContextVar[list[Plan] | None] = ContextVar("gpu_select_plan", default=None)


class Follower(Protocol):
    sessions: Sessions
    notebooks: Notebooks
    changed: Callable[[], None]


def follow(serverapp: Any, follower: Follower) -> None:
    _follow_sessions(serverapp.session_manager, follower)
    _follow_files(serverapp.event_logger, follower)


def install(serverapp: Any, launcher: Launcher) -> str | None:
    """Returns what is wrong, if kernels cannot be pinned."""
    has_notebooks = serverapp.session_manager is not None  # Kernel Gateway has only kernels
    if has_notebooks:
        follow(serverapp, launcher)
    kernels = serverapp.kernel_manager
    if not hasattr(KernelManager, "_async_launch_kernel") or not hasattr(kernels, "kernel_manager_factory"):
        return (
            "Kernels cannot be pinned, because this jupyter_client launches them in a way that is not known. "
            "Upgrade jupyter-gpu-select, or install jupyter_client 8."
        )
    if has_notebooks:
        _plan_sessions(serverapp.session_manager, launcher)
    _pin_kernels(kernels, launcher)
    return None


def _arguments(
    function: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    return inspect.signature(function).bind_partial(*args, **kwargs).arguments | kwargs


def session_in(function: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Session:
    given = _arguments(function, args, kwargs)
    get = given.get
    return Session.of(given["session_id"], get("path"), get("name"), get("type"), get("kernel_id"))


def _plan_sessions(sessions: Any, launcher: Launcher) -> None:
    start = sessions.start_kernel_for_session

    async def start_kernel_for_session(*args: Any, **kwargs: Any) -> Any:
        # The place to refuse: nothing has started yet, and JupyterLab shows the exception's text.
        session, spec_name = (
            session_in(start, args, kwargs),
            _arguments(start, args, kwargs).get("kernel_name"),
        )
        plan = await plan_for(session, launcher, sessions.kernel_manager, spec_name)
        return await start_as_planned(plan, launcher, lambda: start(*args, **kwargs))

    sessions.start_kernel_for_session = start_kernel_for_session


async def plan_for(
    session: Session, launcher: Launcher, kernels: Any, spec_name: str | None, replaces: Launch | None = None
) -> Plan:
    try:
        return await launcher.plan_new(session, replaces)
    except Refusal:
        if not _is_remote(kernels, spec_name):
            raise
    return await launcher.plan_elsewhere(session)


def _is_remote(kernels: Any, spec_name: str | None) -> bool:
    try:
        spec = kernels.kernel_spec_manager.get_kernel_spec(spec_name or kernels.default_kernel_name)
        factory = KernelProvisionerFactory.instance(parent=kernels)
        name = spec.metadata.get("kernel_provisioner", {}).get("provisioner_name")
        return not issubclass(
            factory.provisioners[name or factory.default_provisioner_name].load(), LocalProvisioner
        )
    except Exception:  # a kernelspec or provisioner that cannot be loaded would not have started either
        return False


async def start_as_planned(plan: Plan, launcher: Launcher, start: Callable[[], Awaitable[str]]) -> str:
    token = _handover.set([plan])
    kernel_id = None
    try:
        kernel_id = await start()
        return kernel_id
    finally:
        _handover.reset(token)
        launcher.settle(plan, failed=kernel_id is None)


def _pin_kernels(kernels: Any, launcher: Launcher) -> None:
    make, remove = kernels.kernel_manager_factory, kernels.remove_kernel

    def kernel_manager_factory(*args: Any, **kwargs: Any) -> Any:
        manager = make(*args, **kwargs)
        handed = _handover.get()
        if hasattr(manager, "_async_launch_kernel"):
            manager._async_launch_kernel = _pinned_launch(manager, handed.pop() if handed else None, launcher)
        return manager

    def remove_kernel(kernel_id: str) -> Any:
        launcher.end(kernel_id)
        return remove(kernel_id)

    kernels.kernel_manager_factory, kernels.remove_kernel = kernel_manager_factory, remove_kernel


def _pinned_launch(manager: Any, first: Plan | None, launcher: Launcher) -> Callable[..., Awaitable[None]]:
    launch = manager._async_launch_kernel

    async def launch_kernel(command: list[str], **kwargs: Any) -> None:
        # Never refuse here: on a restart the old kernel is dead already, and would stay listed as idle.
        nonlocal first
        plan, first, provisioner = first, None, manager.provisioner
        record, env = await launcher.begin(manager.kernel_id, plan, command, kwargs.get("env") or os.environ)
        # Any other kind of provisioner starts kernels elsewhere, where our indexes would name other cards.
        local = isinstance(provisioner, LocalProvisioner)
        try:
            await launch(command, **kwargs | {"env": env} if local else kwargs)
        except Exception:
            launcher.abandon(record)
            raise
        local = local and (manager.transport != "tcp" or is_local_ip(manager.ip))
        launcher.started(
            record, getattr(provisioner, "pid", None), getattr(provisioner, "pgid", None), not local
        )

    return launch_kernel


def _follow_sessions(sessions: Any, launcher: Follower) -> None:
    save, update = sessions.save_session, sessions.update_session

    async def save_session(*args: Any, **kwargs: Any) -> Any:
        saved = await save(*args, **kwargs)
        launcher.sessions.save(session_in(save, args, kwargs))
        launcher.changed()
        return saved

    async def update_session(session_id: str, **changes: Any) -> Any:
        updated = await update(session_id, **changes)
        launcher.sessions.update(session_id, changes)
        launcher.changed()
        return updated

    sessions.save_session, sessions.update_session = save_session, update_session


def _follow_files(events: Any, launcher: Follower) -> None:
    async def listener(logger: Any, schema_id: str, data: dict[str, Any]) -> None:
        if data["action"] not in ("save", "rename", "delete") or not (path := normal_path(data["path"])):
            return
        if data["action"] == "save":
            await launcher.notebooks.read_needs(path)
        elif data["action"] == "delete":
            launcher.notebooks.forget(path)
            launcher.sessions.follow_delete(path)
        elif (source := normal_path(data["source_path"])) and source != path:
            launcher.notebooks.follow_rename(source, path)
            launcher.sessions.follow_rename(source, path)
            launcher.changed()

    events.add_listener(schema_id=_CONTENTS_EVENTS, listener=listener)
