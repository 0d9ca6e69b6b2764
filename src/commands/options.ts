import type { ICore } from '../core';
import type { Choice } from '../model/client';
import type { ISnapshot } from '../tokens';

/** Every choice that takes one step, in the sidebar's order, whether or not it is allowed now. */
export function optionsOf(snapshot: ISnapshot): Choice[] {
  return [
    { mode: 'default' },
    { mode: 'all' },
    { mode: 'cpu' },
    ...snapshot.devices
      .filter(device => device.allocated)
      .map(device => ({ mode: 'devices' as const, devices: [device.id] }))
  ];
}

/** As the server last said. It has the last word when the choice is saved. */
export function isAllowed(choice: Choice, snapshot: ISnapshot | null): boolean {
  if (choice.mode === 'devices') {
    return !snapshot?.devices.some(
      ({ id, selectable }) => !selectable && choice.devices.includes(id)
    );
  }
  return choice.mode !== 'all' || !snapshot?.policy.all_reason;
}

export function labelOf(choice: Choice, snapshot: ISnapshot, { trans, words }: ICore): string {
  switch (choice.mode) {
    case 'default':
      return words.serverDefault(snapshot);
    case 'all':
      return trans.__('All GPUs');
    case 'cpu':
      return trans.__('CPU only');
    case 'devices': {
      const device = snapshot.devices.find(({ id }) => id === choice.devices.join());
      const label = device
        ? trans.__('%1 · %2', words.device(device), words.memory(device))
        : words.placement(choice.devices, snapshot);
      return words.marked(label, snapshot);
    }
  }
}
