"""pyseg beside its peers, on the same cores in the same run: python -m benchmarks SUITE."""
