"""What a task will use: resource classes, and the DAG-Transformer of Yu et al. (2022) that predicts them."""
