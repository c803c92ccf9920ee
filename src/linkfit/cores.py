"""The cores that this process was given.

With `OMP_PROC_BIND` set, as is common on clusters, loading any OpenMP library binds the main thread to one core, and
new threads inherit that. The library still knows the cores that it was given.
"""

import ctypes
import os
from functools import lru_cache


def usable_cores() -> frozenset[int]:
    """Those of the calling thread, and any others of the process from which OpenMP has taken it."""
    own = frozenset(os.sched_getaffinity(0))
    return _with_openmp_places(own) if os.environ.get("OMP_PROC_BIND") or os.environ.get("OMP_PLACES") else own


def use_all_cores() -> None:
    """Let one of linkfit's own threads run on every usable core."""
    if hasattr(os, "sched_setaffinity") and (cores := usable_cores()) != os.sched_getaffinity(0):
        os.sched_setaffinity(0, cores)


@lru_cache(maxsize=8)
def _with_openmp_places(own: frozenset[int]) -> frozenset[int]:
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController().select(user_api="openmp").lib_controllers
    every = [_places(each.dynlib) for each in libraries if hasattr(each.dynlib, "omp_get_num_places")]
    # OpenMP binds the main thread to the first place. Any other choice is the user's.
    return own.union(*(place for places in every if places[:1] == [own] for place in places))


def _places(library: ctypes.CDLL) -> list[frozenset[int]]:
    places = []
    for place in range(library.omp_get_num_places()):
        cores = (ctypes.c_int * library.omp_get_place_num_procs(place))()
        library.omp_get_place_proc_ids(place, cores)
        places.append(frozenset(cores))
    return places
