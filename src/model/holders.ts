import type { IDevice, IKernel } from '../tokens';

export interface IHolder {
  /** Null for "other": all the memory that no kernel of this server explains. */
  readonly kernel: IKernel | null;
  readonly memory: number | null;
  /** Those known to be behind "other". */
  readonly users: readonly string[];
}

/** An idle driver holds a few MiB, which is not worth a line. */
const NEGLIGIBLE_BYTES = 50 * 2 ** 20;

function add(a: number | null, b: number | null): number | null {
  return a === null || b === null ? null : a + b;
}

/** Who holds a device's memory: each kernel, then "other". */
export function holdersOf(
  device: Pick<IDevice, 'memory_used' | 'processes'>,
  kernels: ReadonlyMap<string, IKernel>
): IHolder[] {
  const held = new Map<IKernel, number | null>();
  const users = new Set<string>();
  let explained = 0;
  let strangers = 0;
  let strangersMemory: number | null = 0;
  for (const { kernel_id, user, memory_used } of device.processes) {
    const kernel = kernel_id === null ? undefined : kernels.get(kernel_id);
    if (kernel) {
      const before = held.get(kernel);
      held.set(kernel, before === undefined ? memory_used : add(before, memory_used));
      explained += memory_used ?? 0;
    } else {
      strangers++;
      strangersMemory = add(strangersMemory, memory_used);
      if (user !== null) {
        users.add(user);
      }
    }
  }

  const holders: IHolder[] = [...held].map(([kernel, memory]) => ({ kernel, memory, users: [] }));
  const other =
    device.memory_used === null ? strangersMemory : Math.max(0, device.memory_used - explained);
  if (strangers > 0 || (other ?? 0) > NEGLIGIBLE_BYTES) {
    holders.push({ kernel: null, memory: other, users: [...users].sort() });
  }
  return holders;
}
