import { expect, test, vi } from 'vitest';

import { Choices } from './choices';
import type { Choice } from './client';

/** A server that answers only when the test says so. */
function slowServer() {
  const requests: { choice: Choice; resolve: () => void; reject: (error: Error) => void }[] = [];
  const choices = new Choices({
    choice: () => Promise.resolve({ choice: { mode: 'default' }, facts: {} }),
    choose: (_, choice) =>
      new Promise((resolve, reject) => requests.push({ choice, resolve, reject }))
  });
  const request = (index: number) => vi.waitUntil(() => requests[index]);
  return { choices, requests, request };
}

test('of quick picks the last is saved last, and those it overtook are not sent', async () => {
  const { choices, requests, request } = slowServer();
  void choices.save('a', { mode: 'cpu' });
  const first = await request(0);
  void choices.save('a', { mode: 'all' });
  const last = choices.save('a', { mode: 'devices', devices: ['x'] });
  first.resolve();
  const second = await request(1);
  expect(choices.get('a')?.mode).toBe('devices');
  second.resolve();
  await last;
  expect(requests.map(({ choice }) => choice.mode)).toEqual(['cpu', 'devices']);
  expect(choices.get('a')?.mode).toBe('devices');
});

test('a refused pick is taken back, and the next one still goes', async () => {
  const { choices, request } = slowServer();
  await choices.load('a');
  const refused = choices.save('a', { mode: 'all' });
  expect(choices.get('a')?.mode).toBe('all');
  (await request(0)).reject(new Error('Not allowed.'));
  await expect(refused).rejects.toThrow('Not allowed.');
  expect(choices.get('a')?.mode).toBe('default');

  void choices.save('a', { mode: 'cpu' });
  expect((await request(1)).choice.mode).toBe('cpu');
});

test('a read under way does not undo a pick', async () => {
  const { choices } = slowServer();
  const read = choices.load('a');
  void choices.save('a', { mode: 'cpu' });
  await read;
  expect(choices.get('a')?.mode).toBe('cpu');
});
