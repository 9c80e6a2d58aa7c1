"""What each task of a plan will use: the DAG-Transformer (Yu et al. 2022), and the classes that it predicts."""
