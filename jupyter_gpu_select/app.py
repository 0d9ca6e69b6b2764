"""The server extension: wiring only."""

import os
from pathlib import Path
from typing import Any

from jupyter_server.extension.application import ExtensionApp
from tornado.ioloop import IOLoop

from .api.metrics import MetricsHandler
from .api.routes import routes
from .config import read_settings
from .kernels import hook
from .kernels.monitor import Monitor
from .placement.store import Store
from .remote.hosting import admit_guests
from .traits import GPUSelect


class GPUSelectApp(ExtensionApp):
    name = "gpu_select"
    classes = [GPUSelect]  # noqa: RUF012

    def initialize_handlers(self) -> None:
        server: Any = self.serverapp
        self._monitor = Monitor(
            read_settings(server.config),
            Store(Path(server.data_dir, "gpu-select", "notebooks.json")),
            server.data_dir,
            server.root_dir,
            server.kernel_manager,
            dict(os.environ),
            self.log,
        )
        self.handlers.extend(routes(self._monitor))
        self.handlers.append(("/metrics", MetricsHandler, {"monitor": self._monitor}))
        self._relay = None
        if server.gateway_config.gateway_enabled:
            from .remote.local import relay_to_gateway  # late: most servers have no gateway

            # The monitor is neither hooked nor started, so nothing reads this machine's devices.
            self._relay, self.handlers = relay_to_gateway(
                server, self._monitor.settings, self.handlers, self.log
            )
            return
        self._monitor.hook_problem = hook.install(server, self._monitor.launcher)
        admit_guests(server.kernel_manager, self._monitor.launcher)
        IOLoop.current().add_callback(self._monitor.start)

    async def stop_extension(self) -> None:
        self._monitor.close()
        if self._relay:
            self._relay.close()
