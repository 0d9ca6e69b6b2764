"""Places each launch, and remembers what every running kernel was given."""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..config import Settings
from ..devices.model import MARKER_VARIABLE
from ..devices.sampler import Sampler
from ..placement.environment import applied, pinning, visibility_variables
from ..placement.place import Message, Occupancy, Placement, Request, needs_reading, place
from .notebooks import Notebooks, subject_of
from .sessions import Session, Sessions

_DRIVER_TIMEOUT = 20.0  # only a backstop: the sampler gives up on a silent driver sooner


@dataclass(eq=False)
class Plan:
    session: Session | None
    request: Request
    placement: Placement
    variables: Mapping[str, str | None]


@dataclass(eq=False)
class Launch:
    kernel_id: str
    starter: Session | None
    request: Request
    placement: Placement
    marker: str
    # The kernelspec has its own idea of the devices, and gets its way while nobody has chosen.
    spec_pins: bool = False
    pid: int | None = None
    group: int | None = None
    memory_peak: int | None = None


class Launcher:
    def __init__(
        self,
        settings: Settings,
        sampler: Sampler,
        notebooks: Notebooks,
        inherited: Mapping[str, str],
        on_change: Callable[[], None],
    ) -> None:
        self.notebooks, self.changed = notebooks, on_change
        self.sessions = Sessions()
        self.launches: dict[str, Launch] = {}  # by kernel id
        self._settings, self._sampler, self._inherited = settings, sampler, inherited
        self._planned: set[Plan] = set()

    async def plan_new(self, session: Session) -> Plan:
        """Raises Refusal if the user's choice cannot be met. Call `settle` once the plan is spent."""
        plan = await self._plan(session, None, may_refuse=True)
        self._planned.add(plan)
        return plan

    def settle(self, plan: Plan) -> None:
        self._planned.discard(plan)

    async def begin(
        self, kernel_id: str, plan: Plan | None, command: Sequence[str], env: Mapping[str, str]
    ) -> tuple[Launch, dict[str, str]]:
        """Record a start or a restart, and give its environment. Never refuses."""
        last = self.launches.get(kernel_id)
        if plan is None:
            owner = self.sessions.owner(kernel_id, last.starter if last else None, self.sessions.by_kernel())
            plan = await self._plan(owner, last, may_refuse=False)
        self.settle(plan)
        launch = Launch(kernel_id, plan.session, plan.request, plan.placement, secrets.token_hex(12))
        self._note_overrides(launch, command, env)
        self.launches[kernel_id] = launch
        return launch, applied(env, {**plan.variables, MARKER_VARIABLE: launch.marker})

    def abandon(self, launch: Launch) -> None:
        if self.launches.get(launch.kernel_id) is launch:
            del self.launches[launch.kernel_id]

    def end(self, kernel_id: str) -> None:
        self.launches.pop(kernel_id, None)
        for session in self.sessions.drop_kernel(kernel_id):
            self.notebooks.end_session(session)
        self.changed()

    def occupancy(self, but: Launch | None = None) -> Occupancy:
        others = [launch.placement for launch in self.launches.values() if launch is not but]
        others += [plan.placement for plan in self._planned]
        return Occupancy(Counter(id_ for placement in others for id_ in placement.ids or ()))

    def pending(self, launch: Launch, owner: Session | None) -> Placement | None:
        """What a restart would give a kernel, if that differs from what it has."""
        request, given = self.notebooks.request(subject_of(owner)), launch.placement
        same = (request.choice, request.source) == (launch.request.choice, launch.request.source)
        if same and not (given.warning and given.warning.code == "device_unavailable"):
            return None
        request = replace(request, previous=tuple(given.ids or ()))
        upcoming = place(request, self._sampler.reading, self._settings.policy, self.occupancy(but=launch))
        return upcoming if upcoming.ids != given.ids or (launch.spec_pins and given.ids is None) else None

    async def _plan(self, session: Session | None, last: Launch | None, may_refuse: bool) -> Plan:
        settings, subject = self._settings, subject_of(session)
        if isinstance(subject, str):
            await self.notebooks.reload()
        request = self.notebooks.request(subject)
        if not may_refuse:
            request = replace(request, previous=tuple((last and last.placement.ids) or ()))
        reading = self._sampler.reading
        if needs_reading(request.choice, settings.policy):
            reading = await self._sampler.fresh(_DRIVER_TIMEOUT)
        placement = place(request, reading, settings.policy, self.occupancy(but=last))
        if placement.devices is None and request.source == "default":
            return Plan(session, request, placement, {})  # installing changes nothing
        variables = pinning(placement, reading, settings.backend, settings.policy.naming, self._inherited)
        return Plan(session, request, placement, variables)

    def _note_overrides(self, launch: Launch, command: Sequence[str], env: Mapping[str, str]) -> None:
        for name in visibility_variables(self._settings.backend):
            # `NAME=$NAME` only passes ours on.
            if re.search(rf"(\b{name}=(?![\"']?\$\{{?{name})|(-u ?|unset[ =]){name}\b)", " ".join(command)):
                cause = f"The kernelspec's command sets {name} itself, which wins over any choice."
                warning = Message("outside_choice", f"{cause} Take it out of the kernelspec's argv.")
                pinned = launch.placement.devices is not None
                launch.placement = Placement(None, cause, warning if pinned else None)
                return
            if launch.placement.devices is None and env.get(name) != self._inherited.get(name):
                launch.spec_pins = True
                if launch.request.source == "default":
                    launch.placement = Placement(None, f"Its kernelspec sets {name}={env.get(name, '')}.")
