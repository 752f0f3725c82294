"""The one exception that users are meant to read."""


class PedcueError(Exception):
    """A refusal. The text names the file or setting and the cause, and is shown as it is."""


class Unplugged(PedcueError):
    """There is no such device yet. Waiting for one costs nothing, and needs no new process."""


class Ended(PedcueError):
    """A live source will never give another frame. Without a `cause`, it has simply finished."""

    def __init__(self, cause: str | None) -> None:
        super().__init__(cause or "it has ended")
        self.is_orderly = cause is None
