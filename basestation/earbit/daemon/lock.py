"""One daemon to a site. The system drops the lock when its holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from earbit.errors import EarbitError
from earbit.site import Site

LOCK_FILE = ".daemon.lock"


@contextmanager
def hold_site(site: Site) -> Iterator[None]:
    lock = FileLock(site.path / LOCK_FILE, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise EarbitError(f"another daemon is already running on {site.path}") from None
    try:
        yield
    finally:
        lock.release()
