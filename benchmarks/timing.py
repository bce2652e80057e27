"""One line of the speed table, and the clock that both sides share. Peers import this too: standard library only."""

import time
from dataclasses import dataclass

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1") | {
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    goal: float | None = None  # the least `peer_seconds / seconds` that we aim at
    remark: str = ""  # how well the answers agree, or peak memory


def best_seconds(work, budget_s=1.0, clock=time.process_time):
    """The shortest of as many runs as fit in the budget. Call `work` once beforehand if it compiles."""
    times = []
    while sum(times) < budget_s and len(times) < 200:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def _duration(seconds):
    return "" if seconds is None else f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def as_markdown(rows):
    lines = ["| Work | Ours | Peer | Peer's time | Ratio | Goal | Remark |", "|---|--:|---|--:|--:|--:|---|"]
    for row in rows:
        ratio = row.peer_seconds / row.seconds if row.peer_seconds else None
        goal = "" if row.goal is None else f"{row.goal:.3g}x" + (" **missed**" if ratio and ratio < row.goal else "")
        cells = [row.work, _duration(row.seconds), row.peer, _duration(row.peer_seconds)]
        lines.append("| " + " | ".join([*cells, f"{ratio:.3g}x" if ratio else "", goal, row.remark]) + " |")
    return "\n".join(lines)
