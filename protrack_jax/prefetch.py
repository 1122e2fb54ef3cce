"""Work done on threads ahead of its consumer, in order and in bounded memory."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

T = TypeVar("T")
DECODE_THREADS = min(8, os.cpu_count() or 1)


@contextlib.contextmanager
def decoding_pool(threads: int = DECODE_THREADS) -> Iterator[ThreadPoolExecutor]:
    """On leaving, work that has not begun is dropped."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt(3)).
    # Otherwise each large image is decoded into fresh pages, which takes half as long again.
    np.empty(31 * 2**20, np.uint8)
    pool = ThreadPoolExecutor(threads, thread_name_prefix="protrack-decode")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel(
    jobs: Iterable[Callable[[], T]], ahead: int, threads: int = DECODE_THREADS
) -> Generator[T, None, None]:
    """Yield each job's result. An error is raised in its turn, after every result before it."""
    remaining = iter(jobs)
    pending: deque[Future[T]] = deque()
    with decoding_pool(threads) as pool:
        while True:
            try:
                pending.append(pool.submit(next(remaining)))
            except StopIteration:
                break
            except Exception as error:  # a video fails while it is iterated, not in a job
                pending.append(Future())
                pending[-1].set_exception(error)
                break
            if len(pending) > max(ahead, threads):  # or large frames would leave threads idle
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def one_ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """Advance `items` on its own thread, one item ahead of the consumer. None ends it."""
    remaining = iter(items)
    with ThreadPoolExecutor(1, thread_name_prefix="protrack-read") as pool:
        upcoming = pool.submit(next, remaining, None)
        while (item := upcoming.result()) is not None:
            upcoming = pool.submit(next, remaining, None)
            yield item
