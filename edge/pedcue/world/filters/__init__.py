"""Estimators that know nothing of tracks or pictures, and can each be run alone."""
