"""TraceHub: pooled traces of batch workflows, and estimates for the next run."""
