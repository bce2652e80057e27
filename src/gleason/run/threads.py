"""One thread for each numerical library: how a sum is shared among threads changes its last bits."""

import os
import sys
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)


def one_thread() -> ExitStack:
    """Limit the libraries that are loaded and, through the environment, the others, until the result is closed.

    Work within `with one_thread()` gives the same bits as it would in a worker.
    """
    undo = ExitStack()
    for name, value in ONE_THREAD.items():
        if name in os.environ:
            undo.callback(os.environ.__setitem__, name, os.environ[name])
        else:
            undo.callback(os.environ.pop, name, None)
        os.environ[name] = value
    undo.enter_context(threadpool_limits(1))
    if cv2 := sys.modules.get("cv2"):
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
    if sitk := sys.modules.get("SimpleITK"):
        filters = sitk.ProcessObject
        undo.callback(filters.SetGlobalDefaultNumberOfThreads, filters.GetGlobalDefaultNumberOfThreads())
        filters.SetGlobalDefaultNumberOfThreads(1)
    return undo
