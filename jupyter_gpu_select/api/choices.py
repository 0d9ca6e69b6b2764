"""GET, PUT and DELETE choices/{path}."""

from contextlib import suppress

from jupyter_server.auth.decorator import authorized
from tornado import web

from ..kernels.monitor import ANSWER_WITHIN
from ..kernels.notebooks import Subject
from ..placement.choice import parse_choice
from ..placement.errors import Refusal
from ..placement.names import resolve
from ..placement.place import accept, needs_reading
from .base import Handler

_DRIVER_TIMEOUT = 10.0


class ChoiceHandler(Handler):
    @web.authenticated
    @authorized
    async def get(self, path: str) -> None:
        subject = self._subject(path)
        await self.monitor.notebooks.reload()
        request = self.monitor.notebooks.request(subject)
        answer = request.choice.to_json() | {"source": request.source}
        if request.source == "default" and request.choice.devices:
            reading = await self.monitor.sampler.fresh(ANSWER_WITHIN)
            with suppress(Refusal):  # without UUIDs to give, the setting's own names stand
                answer["devices"] = [resolve(name, reading.devices).id for name in request.choice.devices]
        self.reply(answer)

    @web.authenticated
    @authorized
    async def put(self, path: str) -> None:
        subject, choice = self._subject(path), parse_choice(self.json_body())
        sampler, policy = self.monitor.sampler, self.monitor.settings.policy
        reading = await sampler.fresh(_DRIVER_TIMEOUT) if needs_reading(choice, policy) else sampler.reading
        choice = accept(choice, reading, policy)
        await self.monitor.notebooks.choose(subject, choice)
        self._track_activity = True
        self.reply(choice.to_json() | {"source": "user"})

    @web.authenticated
    @authorized
    async def delete(self, path: str) -> None:
        await self.monitor.notebooks.choose(self._subject(path), None)
        self._track_activity = True
        self.set_status(204)
        self.finish()

    def _subject(self, path: str) -> Subject:
        path = self.notebook_path(path)
        return self.monitor.launcher.sessions.console_at(path) or path
