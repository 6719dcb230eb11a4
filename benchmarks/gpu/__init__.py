"""`python -m benchmarks --backend cupy`: check the GPU against the reference, and then time it."""
