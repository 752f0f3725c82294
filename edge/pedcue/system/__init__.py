"""Threads, imports, systemd and the board."""
