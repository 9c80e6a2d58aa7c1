"""Runs that hold executors, as Spark's do: the executors are sized, and no task is. `answer.py` leads."""
