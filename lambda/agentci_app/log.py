"""Logs one JSON object a line. No body or header is ever logged, and known secrets are masked in the rest."""

import json
import logging
import sys
import traceback

from agentci_core.redaction import excerpt, redact_data
from agentci_core.support.errors import AgentCIError


def log(message: str, level: str = "INFO", **fields: object) -> None:
    sys.stdout.write(json.dumps(redact_data({"level": level, "message": message, **fields})) + "\n")
    sys.stdout.flush()


def log_error(message: str, error: Exception, **fields: object) -> None:
    where = {} if isinstance(error, AgentCIError) else {"traceback": traceback.format_tb(error.__traceback__)}
    log(message, "ERROR", error=excerpt(f"{type(error).__name__}: {error}", 1000), **where, **fields)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = {"error": excerpt(str(record.exc_info[1]), 1000)} if record.exc_info and record.exc_info[1] else {}
        log(record.getMessage(), record.levelname, **cause)


def capture_logging() -> None:
    """Gives the warnings of `logging` the same form and masking."""
    logging.basicConfig(handlers=[_Handler()], level=logging.WARNING, force=True)
