"""What hoist._core asks of Python."""

import copy
import json
import logging
import os
import traceback

_logger = logging.getLogger("hoist")
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)


def log(level: int, message: str) -> None:
    _logger.log(_LEVELS[level], "%s", message)


def summary(error: BaseException) -> str:
    """One line for Hoist's own messages."""
    line = traceback.format_exception_only(error)[-1].strip()
    return line.encode(errors="backslashreplace").decode()


def twin(error: BaseException) -> BaseException:
    """An exception to raise in place of one that an operation keeps.

    Raising adds the waiter's frames to an exception. They hold the operation, and the garbage
    collector cannot see a cycle that passes through Hoist.
    """
    try:
        made = copy.copy(error)
        if made.args != error.args:
            return error
    except Exception:
        return error
    made.__cause__, made.__context__ = error.__cause__, error.__context__
    made.__suppress_context__ = error.__suppress_context__
    return made.with_traceback(error.__traceback__)


def setting(key: str, value: object) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple):
        return json.dumps([setting(key, item) for item in value], ensure_ascii=False)
    raise TypeError(f"{key}: a setting cannot be a {type(value).__name__}")
