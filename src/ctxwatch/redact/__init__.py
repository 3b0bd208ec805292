"""Mask secrets in text and leave everything around them as it was."""

from ctxwatch.redact.engine import Redactor
from ctxwatch.redact.matching import REDACTED

__all__ = ["REDACTED", "Redactor"]
