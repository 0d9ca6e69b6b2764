"""GET, PUT and DELETE choices/{path}."""

from contextlib import suppress

from jupyter_server.auth.decorator import authorized
from tornado import web

from ..kernels.monitor import ANSWER_WITHIN
from ..kernels.notebooks import Subject
from ..placement.choice import parse_choice
from ..placement.errors import Refusal
from ..placement.names import resolve
from .base import Handler


class ChoiceHandler(Handler):
    @web.authenticated
    @authorized
    async def get(self, path: str) -> None:
        subject = self._subject(path)
        notebooks, launcher = self.monitor.notebooks, self.monitor.launcher
        await notebooks.look_up(subject)
        request, declared = notebooks.request(subject), notebooks.declared(subject)
        answer = (notebooks.chosen(subject) or request.choice).to_json() | {"source": request.source}
        if request.source == "default" and request.choice.devices:
            reading = await self.monitor.sampler.fresh(ANSWER_WITHIN)
            with suppress(Refusal):  # without UUIDs to give, the setting's own names stand
                answer["devices"] = [resolve(name, reading.devices).id for name in request.choice.devices]
        launch = launcher.launch_for(subject)
        extras = {
            "notebook_needs": declared.needs and declared.needs.to_json(),
            "needs_problem": declared.problem,
            "peak_memory": max(notebooks.peak(subject), launch.card_peak if launch else 0),
        }
        self.reply(answer | {name: value for name, value in extras.items() if value})

    @web.authenticated
    @authorized
    async def put(self, path: str) -> None:
        subject, choice = self._subject(path), parse_choice(self.json_body())
        choice = await self.monitor.launcher.choose(subject, choice) or choice
        self._track_activity = True
        self.reply(choice.to_json() | {"source": "user"})

    @web.authenticated
    @authorized
    async def delete(self, path: str) -> None:
        await self.monitor.launcher.choose(self._subject(path), None)
        self.reply_done()

    def _subject(self, path: str) -> Subject:
        path = self.notebook_path(path)
        return self.monitor.launcher.sessions.console_at(path) or path
