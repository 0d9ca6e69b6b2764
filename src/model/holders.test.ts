import { expect, test } from 'vitest';

import type { IKernel } from '../tokens';
import { holdersOf } from './holders';

const GIB = 2 ** 30;
const kernels = new Map([['k', { id: 'k' } as IKernel]]);
const size = (gib: number | null) => (gib === null ? null : gib * GIB);

function holders(used: number | null, ...processes: [string | null, number | null, string?][]) {
  const device = {
    memory_used: size(used),
    processes: processes.map(([kernel_id, gib, user], pid) => ({
      pid,
      kernel_id,
      name: null,
      user: user ?? null,
      memory_used: size(gib)
    }))
  };
  return holdersOf(device, kernels).map(({ kernel, memory, users }) => [
    kernel?.id ?? 'other',
    memory === null ? null : memory / GIB,
    ...users
  ]);
}

test("a kernel's processes add up, and the rest is other, with its users", () => {
  expect(holders(10, ['k', 2], [null, 1, 'bo'], ['k', 3], [null, 1, 'ada'])).toEqual([
    ['k', 5],
    ['other', 5, 'ada', 'bo']
  ]);
});

test('memory that no process explains is other', () => {
  expect(holders(6)).toEqual([['other', 6]]);
});

test('an idle card has no holders', () => {
  expect(holders(0.01)).toEqual([]);
});

test("one unknown process makes its kernel's memory unknown", () => {
  expect(holders(2, ['k', null], ['k', 2])).toEqual([['k', null]]);
});

test('other is never negative, though the driver reads its figures at different moments', () => {
  expect(holders(1, ['k', 2], [null, 1])).toEqual([
    ['k', 2],
    ['other', 0]
  ]);
});

test("without the card's own figure, other is what the other processes hold", () => {
  expect(holders(null, [null, 3], ['gone', 1])).toEqual([['other', 4]]);
});
