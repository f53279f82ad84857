"""The harness spreads work over processes, so the libraries under it must not start threads of their own."""

from contextlib import AbstractContextManager

SINGLE_THREADED = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"],
    "1",
)


def limit_threads() -> AbstractContextManager[object]:
    """Gives each loaded library one thread, from now until the end of a `with` block, if there is one.

    SciPy brings a BLAS of its own, which is loaded first. Its threads would make a busy machine 30 times as slow.
    """
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
