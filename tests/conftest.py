import os

# The tests run in two processes, whose BLAS threads would otherwise fight for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
