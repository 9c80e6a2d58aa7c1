"""A Snakemake pipeline and a PySpark job, and the means to run them."""
