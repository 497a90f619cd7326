"""A cable that a test can pull: forwards one loopback port to another."""

import socket
import threading
from contextlib import suppress

from template_operator.stack.loopback import HOST, free_port


class TcpProxy:
    def __init__(self, target_port):
        self.port = free_port()
        self._target_port = target_port
        self._listener = socket.create_server((HOST, self.port))
        self._sockets = []
        self._is_cut = False
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        _hang_up(self._listener)

    def cut(self):
        """Ends every connection, and each new one at once."""
        with self._lock:
            self._is_cut = True
            while self._sockets:
                _hang_up(self._sockets.pop())

    def mend(self):
        self._is_cut = False

    def _accept(self):
        with suppress(OSError):  # The listener was closed.
            while True:
                self._serve(self._listener.accept()[0])

    def _serve(self, near):
        with self._lock:
            if self._is_cut:
                _hang_up(near)
                return
            far = socket.create_connection((HOST, self._target_port))
            self._sockets += [near, far]
        for ends in ((near, far), (far, near)):
            threading.Thread(target=_pump, args=ends, daemon=True).start()


def _pump(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
