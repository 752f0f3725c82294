"""Labelled pictures, from sources that have labels and from teachers for those that do not."""
