"""What Hoist raises. Each message names the cause and is fit to show to a user."""


class Error(Exception):
    """The base of all below, and itself what a driver reports as a plain failure."""


class InvalidArgumentError(Error, ValueError):
    """A call makes no sense, or its runtime or lease has ended."""


class NotFoundError(Error, LookupError):
    """There is no such file, device, group or tensor."""


class ConfigError(Error, ValueError):
    """A setting is unknown or has a wrong value."""


class BadFileError(Error):
    """A checkpoint or a plugin is malformed or unreadable."""


class BudgetTooSmallError(Error):
    """The request can never be met within the budget."""


class UnsupportedError(Error):
    """The device or the format cannot do that."""


class OutOfMemoryError(Error, MemoryError):
    """The budget or the driver has no room now."""


class InputOutputError(Error, OSError):
    """Reading or writing failed after the file was opened."""


class DeviceLostError(Error):
    """The device takes no more work."""


class CancelledError(Error):
    """The operation was cancelled before it started."""
