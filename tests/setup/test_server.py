"""The address at which the page listens."""

import socket
import threading

from pedcue.setup.server import PageServer


def test_a_name_with_two_addresses_is_served_at_one(monkeypatch):
    """Most desktops give localhost two."""
    look_up = socket.getaddrinfo

    def twice(host, *arguments):
        hosts = ["127.0.0.1", "127.0.0.2"] if host == "localhost" else [host]
        return [found for each in hosts for found in look_up(each, *arguments)]

    monkeypatch.setattr(socket, "getaddrinfo", twice)
    server = PageServer(None, "key", "localhost", 0, threading.Event())
    socket.create_connection(("127.0.0.1", server.port)).close()
