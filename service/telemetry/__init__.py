"""Metrics, logs and request ids."""

from service.telemetry.observer import wrap

__all__ = ["wrap"]
