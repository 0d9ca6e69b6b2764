"""A client of the stream, written from openapi.yaml and not from the server's code."""

import json
import time

import websocket


def patched(value, patch):
    """`value` with `patch` applied. Neither is changed, so earlier snapshots can be kept."""
    if not isinstance(patch, dict) or not isinstance(value, dict | list):
        return patch
    if isinstance(value, dict):
        return value | {key: patched(value.get(key), change) for key, change in patch.items()}
    rows = list(value)
    for field, column in patch.items():
        if isinstance(column, list):
            assert len(column) == len(rows), f"The column {field} does not have a patch for every row."
        for row, change in enumerate(column) if isinstance(column, list) else column.items():
            rows[int(row)] = patched(rows[int(row)], {field: change})
    return rows


class Viewer:
    """`snapshot` is None until the first message has been received."""

    def __init__(self, socket):
        self.socket = socket
        self.snapshot = None
        self.bytes_received = 0

    def receive(self, timeout=20):
        self.socket.settimeout(timeout)
        text = self.socket.recv()
        if not text:
            raise ConnectionError("The server closed the stream.")
        self.bytes_received += len(text.encode())
        message = json.loads(text)
        self.snapshot = patched(self.snapshot, message)
        return message

    def until(self, predicate, timeout=20):
        """Receive until `predicate(snapshot)` is truthy, and return that snapshot."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while self.snapshot is None or not predicate(self.snapshot):
            try:
                if (left := deadline - time.monotonic()) <= 0:
                    raise websocket.WebSocketTimeoutException
                self.receive(left)
            except websocket.WebSocketTimeoutException:
                raise AssertionError(f"After {timeout} s the snapshot is {self.snapshot}") from None
        return self.snapshot

    def close(self):
        self.socket.close(timeout=1)
        # close() leaves the socket open if the server hung up first.
        self.socket.shutdown()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
