"""Python's garbage collector, tuned for the processes that umsd starts itself."""

import atexit
import gc

NEW_OBJECTS_PER_COLLECTION = 100_000


def collect_seldom() -> None:
    """The libraries make many objects that last. Python would spend seconds searching them, most of all at exit."""
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
