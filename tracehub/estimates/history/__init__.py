"""Each workspace's runs, grouped by workflow.

trace changes -> filing (a run's figures and workflow) -> totals -> assessments (against the runs before it)

Storing a trace only notes its id. A worker does the rest, and so does a page, for a moment, before it answers.
"""
