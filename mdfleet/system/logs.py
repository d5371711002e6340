"""Sets up logging for the command line. When mdfleet is used as a library, it configures no logging."""

from __future__ import annotations

import logging
import threading

_FORMAT = "%(asctime)s %(levelname)s [%(threadName)s] %(name)s: %(message)s"

logger = logging.getLogger(__name__)


def configure(verbose: bool) -> None:
    """Send mdfleet's warnings and all uncaught exceptions in threads to stderr. `verbose` adds the DEBUG lines."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(_FORMAT))
    package_logger = logging.getLogger("mdfleet")
    package_logger.handlers = [handler]
    package_logger.setLevel(logging.DEBUG if verbose else logging.WARNING)
    threading.excepthook = _log_uncaught_exception


def _log_uncaught_exception(args: threading.ExceptHookArgs) -> None:
    if args.exc_type is not SystemExit:
        logger.error("uncaught exception in a thread", exc_info=args.exc_value)
