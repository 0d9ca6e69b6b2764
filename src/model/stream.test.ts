import { afterEach, beforeEach, expect, test, vi } from 'vitest';

import { SILENCE_MS, Stream } from './stream';

class Socket {
  onmessage: ((event: { data: string }) => void) | null = null;
  onclose: (() => void) | null = null;
  close = vi.fn();

  say(message: unknown): void {
    this.onmessage?.({ data: JSON.stringify(message) });
  }
}

function started() {
  const sockets: Socket[] = [];
  const listener = { received: vi.fn(), lost: vi.fn() };
  const open = () => sockets[sockets.push(new Socket()) - 1] as unknown as WebSocket;
  const stream = new Stream(open, listener);
  stream.start();
  return { stream, sockets, listener, socket: () => sockets.at(-1) as Socket };
}

beforeEach(() => {
  vi.useFakeTimers();
  vi.spyOn(Math, 'random').mockReturnValue(1);
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

test('each connection starts from a whole snapshot', () => {
  const { socket, listener } = started();
  socket().say({ time: 1, gone: true });
  socket().say({ time: 2 });
  socket().onclose?.();
  vi.advanceTimersToNextTimer();
  socket().say({ time: 3 });
  expect(listener.received.mock.calls).toEqual([
    [{ time: 1, gone: true }, true],
    [{ time: 2, gone: true }, false],
    [{ time: 3 }, true]
  ]);
});

test('silence counts as lost, from the last message on', () => {
  const { socket, listener } = started();
  vi.advanceTimersByTime(SILENCE_MS - 1);
  socket().say({ time: 1 });
  vi.advanceTimersByTime(SILENCE_MS - 1);
  expect(listener.lost).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(listener.lost).toHaveBeenCalledOnce();
  expect(socket().close).toHaveBeenCalledOnce();
});

test('it backs off up to a limit, and starts over once the stream flows', () => {
  const { socket } = started();
  const wait = () => {
    const before = Date.now();
    socket().onclose?.();
    vi.advanceTimersToNextTimer();
    return Date.now() - before;
  };
  expect(Array.from({ length: 6 }, wait)).toEqual([500, 1000, 2000, 4000, 8000, 8000]);
  socket().say({ time: 1 });
  socket().say({ time: 2 });
  expect(wait()).toBe(500);
});

test('a patch that does not fit ends the connection', () => {
  vi.spyOn(console, 'warn').mockReturnValue();
  const { socket, listener } = started();
  socket().say({ devices: [] });
  socket().say({ devices: { power: [1] } });
  expect(listener.received).toHaveBeenCalledOnce();
  expect(listener.lost).toHaveBeenCalledOnce();
});

test('once stopped, it does not come back', () => {
  const { stream, socket, sockets } = started();
  socket().onclose?.();
  stream.stop();
  vi.runAllTimers();
  expect(sockets).toHaveLength(1);
});
