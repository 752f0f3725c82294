"""One frame in, one message out."""

from pedcue.pipeline.pipeline import Pipeline

__all__ = ["Pipeline"]
