"""Keeps a vehicle's drives in a folder of limited size: logs, and if asked, clips of warnings."""
