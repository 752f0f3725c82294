"""Tracks against the path of the vehicle, and the cues that follow."""
