"""The server extension: wiring only."""

import os
from pathlib import Path
from typing import Any

from jupyter_server.extension.application import ExtensionApp
from tornado.ioloop import IOLoop

from .api.metrics import MetricsHandler
from .api.routes import routes
from .config import GPUSelect, read_settings
from .kernels import hook
from .kernels.monitor import Monitor
from .placement.store import Store


class GPUSelectApp(ExtensionApp):
    name = "gpu_select"
    classes = [GPUSelect]  # noqa: RUF012

    def initialize_handlers(self) -> None:
        server: Any = self.serverapp
        self._monitor = Monitor(
            read_settings(server.config),
            Store(Path(server.data_dir, "gpu-select", "notebooks.json")),
            server.root_dir,
            server.kernel_manager,
            dict(os.environ),
            self.log,
        )
        self._monitor.hook_problem = hook.install(server, self._monitor.launcher)
        self.handlers.extend(routes(self._monitor))
        self.handlers.append(("/metrics", MetricsHandler, {"monitor": self._monitor}))
        IOLoop.current().add_callback(self._monitor.start)

    async def stop_extension(self) -> None:
        self._monitor.close()
