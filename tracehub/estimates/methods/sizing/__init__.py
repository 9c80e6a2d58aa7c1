"""The cores, memory and time to ask for, from the runs that match a plan. No model is involved."""

from tracehub.estimates.methods.sizing.recommender import recommend

__all__ = ["recommend"]
