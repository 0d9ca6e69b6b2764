import type { JupyterFrontEndPlugin } from '@jupyterlab/application';

import { commandsPlugin } from './commands';
import { comparePlugin } from './compare';
import { corePlugin, ICore } from './core';
import { sidebarPlugin } from './sidebar';
import { statusBarPlugin } from './statusbar';
import { IGPUMonitor } from './tokens';
import { toolbarPlugin } from './toolbar';

export * from './tokens';

const monitorPlugin: JupyterFrontEndPlugin<IGPUMonitor> = {
  id: 'jupyter-gpu-select:monitor',
  description: 'Offers the GPU snapshot to other extensions.',
  provides: IGPUMonitor,
  requires: [ICore],
  activate: (_app, core: ICore) => core.monitor
};

export default [
  corePlugin,
  monitorPlugin,
  commandsPlugin,
  comparePlugin,
  sidebarPlugin,
  toolbarPlugin,
  statusBarPlugin
];
