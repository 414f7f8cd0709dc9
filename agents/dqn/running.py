"""How the networks use the machine: threads, random numbers and memory."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch from splitting each operation among threads.

    The networks are too small to gain from that. The threads' number would change a seed's result, and on a busy
    machine they wait for each other so long that a call takes ten times as long.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def new_rng() -> np.random.Generator:
    """A generator that is seeded from torch's, and can then be used on another thread without changing a result."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


def keep_freed_memory() -> None:
    """Spare each batch the page faults of fresh memory, which take a tenth of its time.

    glibc hands freed memory back to the system unless it has seen a larger block freed, of at most 32 MB. See
    M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)
