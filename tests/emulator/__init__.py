"""A GPU on the CPU: the kernels' own source under a C++ compiler, and a stand-in for CuPy."""
