"""A TCP proxy on loopback that adds delay, counts bytes and fails on request."""

import contextlib
import queue
import socket
import struct
import threading
import time


def _background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


class Listener:
    """Hands each connection on a loopback port to `serve`, in a thread of its own."""

    def __init__(self, port, serve):
        self._socket = socket.create_server(("127.0.0.1", port))
        self.port = self._socket.getsockname()[1]
        self._serve = serve
        self._closing = False
        self._thread = _background(self._accept)

    def _accept(self):
        while True:
            connection, _ = self._socket.accept()
            if self._closing:
                connection.close()
                return
            _background(self._serve, connection)

    def close(self):
        self._closing = True
        # Only a connection wakes a blocked accept on every platform.
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port)).close()
        self._thread.join()
        self._socket.close()


class _Link:
    """One client's connection and the one made for it."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.dead = False

    def reset(self):
        self.dead = True
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Listens on `.port` from construction until `close()`. "up" is towards the server, "down" back."""

    def __init__(self, port, delay=0.0):
        self.delay = delay
        self.bytes_up = self.bytes_down = self.connections = 0
        self.triggered = threading.Event()
        self._server_port = port
        self._lock = threading.RLock()
        self._links = set()
        self._swallowing = False
        self._trigger = None
        self._listener = Listener(0, self._serve)
        self.port = self._listener.port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.refuse()

    def cut(self):
        """Reset the open connections. New ones still work."""
        with self._lock:
            for link in self._links:
                link.reset()

    def black_hole(self):
        """Swallow everything, on new connections too. A connection that was swallowed never recovers."""
        with self._lock:
            self._swallowing = True
            for link in self._links:
                link.dead = True

    def refuse(self):
        """Reset the open connections and stop listening."""
        with self._lock:
            if self._listener:
                self._listener.close()
                self._listener = None
            self.cut()

    def heal(self):
        """Let new connections through again. The server learns that the swallowed ones are gone."""
        with self._lock:
            self._swallowing = False
            self._listener = self._listener or Listener(self.port, self._serve)
            for link in self._links:
                if link.dead:
                    with contextlib.suppress(OSError):
                        link.server.shutdown(socket.SHUT_RDWR)

    def after(self, count, direction, action):
        """Call `action` (such as `proxy.cut`) once, in place of passing on more than `count` more bytes."""
        with self._lock:
            self.triggered.clear()
            self._trigger = (direction, getattr(self, f"bytes_{direction}") + count, action)

    def _serve(self, client):
        with client, socket.socket() as server:
            link = _Link(client, server)
            with self._lock:
                self.connections += 1
                link.dead = self._swallowing
                if not self._listener:
                    return
                self._links.add(link)
            with contextlib.suppress(OSError):
                self._relay(link)
            with self._lock:
                self._links.discard(link)

    def _relay(self, link):
        if link.dead:
            while link.client.recv(1 << 16):
                pass
            return
        time.sleep(2 * self.delay)  # TCP's own handshake takes a round trip
        link.server.connect(("127.0.0.1", self._server_port))
        for end in (link.client, link.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        down = _background(self._read, link, link.server, link.client, "down")
        self._read(link, link.client, link.server, "up")
        down.join()

    def _read(self, link, source, sink, direction):
        in_flight = queue.Queue(1024)
        writer = _background(self._write, link, in_flight, sink, direction)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                in_flight.put((time.monotonic() + self.delay, data))
        in_flight.put((time.monotonic() + self.delay, b""))
        writer.join()

    def _write(self, link, in_flight, sink, direction):
        while True:
            due, data = in_flight.get()
            time.sleep(max(0.0, due - time.monotonic()))
            with contextlib.suppress(OSError):
                if data:
                    self._deliver(link, data, sink, direction)
                elif not link.dead:
                    sink.shutdown(socket.SHUT_WR)
            if not data:
                return

    def _deliver(self, link, data, sink, direction):
        counter = f"bytes_{direction}"
        action, room = None, len(data)
        with self._lock:
            if link.dead:
                return
            passed = getattr(self, counter)
            if self._trigger and self._trigger[0] == direction and passed + room > self._trigger[1]:
                (_, limit, action), self._trigger = self._trigger, None
                room = limit - passed
            setattr(self, counter, passed + room)
        sink.sendall(data[:room])
        if action:
            action()
            self.triggered.set()
            self._deliver(link, data[room:], sink, direction)
