import type { ISessionContext } from '@jupyterlab/apputils';
import type { CodeCell } from '@jupyterlab/cells';

import { reporting } from '../commands/dialogs';
import type { ICore } from '../core';
import { mayBeGPUs, shortened } from './errors';
import { Note } from './note';

/** If a cell's error is a GPU's, say under the cell what it means, and offer the way out. */
export async function explainAt(
  { client, monitor, picker, trans, words }: ICore,
  context: ISessionContext,
  cell: CodeCell,
  kernelId: string,
  error: { ename: string; evalue: string }
): Promise<void> {
  const [ename, evalue] = [shortened(String(error.ename)), shortened(String(error.evalue))];
  if (!mayBeGPUs(ename, evalue)) {
    return;
  }
  const { future } = cell.outputArea;
  const answers = await Promise.all([client.explain(kernelId, ename, evalue), monitor.refresh()])
    // The cell shows its own error all the same.
    .catch(failure => console.warn('A GPU error was not explained:', failure));
  if (!answers?.[0].message || cell.isDisposed || cell.outputArea.future !== future) {
    return;
  }
  const [{ message, move_to: devices }, snapshot] = answers;
  const note = new Note(cell, 'jp-gpu-explanation');
  const banner = note.node.appendChild(document.createElement('div'));
  banner.className = 'jp-gpu-banner jp-gpu-mod-warning';
  banner.setAttribute('role', 'alert');
  banner.appendChild(document.createElement('p')).textContent = words.marked(
    message ?? '',
    snapshot
  );
  if (devices) {
    const button = banner.appendChild(document.createElement('button'));
    button.className = 'jp-gpu-button';
    button.textContent = trans.__('Move to %1', words.placement(devices, snapshot));
    // The notebook's own shortcuts would otherwise take Enter for "edit the cell".
    button.dataset.lmSuppressShortcuts = 'true';
    button.onclick = () =>
      reporting(trans.__('Could not change the GPU'), () =>
        picker.pick(context, { mode: 'devices', devices })
      );
  }
  // What it says of the card is no longer true after a restart.
  context.statusChanged.connect((_, status) => status === 'restarting' && note.dispose(), note);
}
