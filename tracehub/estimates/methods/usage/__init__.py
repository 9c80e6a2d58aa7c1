"""What each task will use."""

from tracehub.estimates.methods.usage.estimator import estimate_usage

__all__ = ["estimate_usage"]
