"""Arrays, checks, errors, memory, threads, executors, progress and predicted costs."""

from . import checks, costs
from .arrays import Array, largest, read_only
from .costs import LONGEST_BUDGET, duration, require_budget
from .errors import (
    ConvergenceError,
    Refusal,
    TooLargeError,
    UnsupportedError,
    failure_reason,
    or_refusal,
)
from .executors import (
    ExecutorLike,
    as_executor,
    is_closed,
    is_spreading,
    spread_map,
    spread_width,
    spreading_over,
    warn_of_lost_work,
)
from .extras import require_extra
from .figures import literal, new_figure
from .memory import fits_in_memory, require_memory
from .notebook import end_rows, html_notes, html_table, number_cell
from .progress_bars import progress
from .threads import (
    blas_threads_for,
    checkpoint,
    interruptible,
    single_threaded,
    single_threaded_blas,
    thread_count,
    threaded_map,
)
