"""The detector's scores from which a box counts; `matching.pxi` applies them."""

START_SCORE = 0.4
"""A weaker box can keep a track, but never starts one."""
SURE_SCORE = 0.55
