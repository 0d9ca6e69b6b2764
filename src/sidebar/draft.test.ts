import { expect, test } from 'vitest';

import type { IDevice, IPolicy } from '../tokens';
import { canAdd, canCombine, combinable, toggle } from './draft';

const device = (id: string, more = {}) => ({ id, selectable: true, ...more }) as IDevice;
const [a, b] = [device('a'), device('b')];
const instance = device('mig', { alone: true });
const lost = device('lost', { selectable: false });
const machine = (devices: IDevice[], limit: number | null = null) => ({
  devices,
  policy: { max_devices_per_kernel: limit } as IPolicy
});

test('the order is that of ticking', () => {
  expect(['b', 'c', 'a', 'c'].reduce<string[]>(toggle, [])).toEqual(['b', 'a']);
});

test('several takes two devices that combine, and a limit above one', () => {
  expect(canCombine(machine([a, b]))).toBe(true);
  expect(canCombine(machine([a, b], 1))).toBe(false);
  expect(canCombine(machine([a, instance, lost]))).toBe(false);
});

test('nothing is added past the limit, nor a device that must be alone', () => {
  expect(canAdd(b, ['a'], machine([a, b], 2))).toBe(true);
  expect(canAdd(b, ['a', 'c'], machine([a, b], 2))).toBe(false);
  expect(canAdd(instance, [], machine([instance]))).toBe(false);
});

test('a draft drops what could not be applied', () => {
  const all = machine([a, b, instance, lost]);
  expect(combinable(['b', 'gone', 'lost', 'mig', 'a'], all)).toEqual(['b', 'a']);
});
