"""The exceptions whose text is meant for users."""


class PedcueError(Exception):
    """A refusal. The text names the file or setting and the cause, and is shown as it is."""


class UnreadFootage(PedcueError):
    """The footage has been played, but for some or all of these files."""

    def __init__(self, cause: str, names: list[str]) -> None:
        super().__init__(cause)
        self.names = names


class Unplugged(PedcueError):
    """The device is not there yet. The caller can wait for it, and need not restart."""


class Ended(PedcueError):
    """A live source will never give another frame. Without a `cause`, it has simply finished."""

    def __init__(self, cause: str | None) -> None:
        super().__init__(cause or "it has ended")
        self.is_orderly = cause is None
