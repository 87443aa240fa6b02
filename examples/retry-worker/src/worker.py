"""Delivers queued messages to a handler, and retries those that fail."""

from collections import deque
from dataclasses import dataclass


@dataclass
class Message:
    body: str
    status: str = "queued"
    failures: int = 0


class Worker:
    def __init__(self, handler):
        self.handler = handler
        self.queue = deque()

    def submit(self, body):
        message = Message(body)
        self.queue.append(message)
        return message

    def poll(self):
        """Try each waiting message once."""
        for _ in range(len(self.queue)):
            message = self.queue.popleft()
            try:
                self.handler(message.body)
            except Exception:
                message.failures += 1
                self.queue.append(message)
            else:
                message.status = "done"
