"""What each task will use. Importing this loads no torch: `model` does, once there is a snapshot."""

from tracehub.estimates.methods.usage.estimator import estimate_usage

__all__ = ["estimate_usage"]
