"""Angles, boxes, and the way from pixels to directions."""
