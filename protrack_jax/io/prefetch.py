"""Work done on threads ahead of its consumer, in order and in bounded memory."""

import contextlib
import itertools
import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import numpy as np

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


def interleaved[T](streams: Iterable[Iterator[T]], threads: int) -> Iterator[T]:
    """The items of several streams as they come, with `threads` of the streams running at once."""
    waiting = iter(streams)
    if threads == 1:
        yield from itertools.chain.from_iterable(waiting)
    with ThreadPoolExecutor(threads, thread_name_prefix="protrack-lane") as pool:
        running = {pool.submit(next, s, None): s for s in itertools.islice(waiting, threads)}
        while running:
            done = wait(running, return_when=FIRST_COMPLETED).done.pop()
            stream, item = running.pop(done), done.result()
            if to_advance := next(waiting, None) if item is None else stream:
                running[pool.submit(next, to_advance, None)] = to_advance
            if item is not None:
                yield item


def one_ahead[T](items: Iterable[T]) -> Generator[T]:
    """Advance `items` on its own thread, one item ahead of the consumer. None ends it."""
    remaining = iter(items)
    with ThreadPoolExecutor(1, thread_name_prefix="protrack-read") as pool:
        upcoming = pool.submit(next, remaining, None)
        while (item := upcoming.result()) is not None:
            upcoming = pool.submit(next, remaining, None)
            yield item
