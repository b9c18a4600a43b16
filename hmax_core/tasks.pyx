"""Work cut into independent items, which any number of threads may take in any order."""

from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from cython.parallel cimport parallel, threadid

from hmax_core.dispatch cimport Variant


cdef extern from * nogil:
    """
    #include <time.h>
    #ifdef _OPENMP
    #define HMAX_OPENMP 1
    #else
    #define HMAX_OPENMP 0
    #endif
    static double hmax_seconds(void) {
        struct timespec now;
        timespec_get(&now, TIME_UTC);
        return (double)now.tv_sec + 1e-9 * now.tv_nsec;
    }
    """
    bint HMAX_OPENMP
    double hmax_seconds()


HAS_OPENMP = HMAX_OPENMP

# Threads return to Python this often, so that Ctrl-C is seen.
cdef double TURN_SECONDS = 0.2


cdef class Task:
    """Subclasses set `n_items` and `scratch_size` (floats a thread) and define `run_item`."""

    def __cinit__(self, Variant variant not None, *args, **kwargs):
        self.kernels = variant.kernels
        self.mutex = PyThread_allocate_lock()
        if self.mutex == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.mutex != NULL:
            PyThread_free_lock(self.mutex)

    @property
    def finished(self):
        return self.next_item >= self.n_items

    def work(self, float[:, ::1] scratch):
        """Take items for one turn, on one OpenMP thread for each row of `scratch`."""
        cdef int n_threads = scratch.shape[0]
        if n_threads == 1:
            with nogil:
                self.take_items(&scratch[0, 0])
        else:
            with nogil, parallel(num_threads=n_threads):
                self.take_items(&scratch[threadid(), 0])

    cdef void take_items(self, float* scratch) noexcept nogil:
        cdef Py_ssize_t item
        cdef double start = hmax_seconds()
        while True:
            self.lock()
            item = self.next_item
            self.next_item += 1
            self.unlock()
            if item >= self.n_items:
                return
            self.run_item(item, scratch)
            if not 0 <= hmax_seconds() - start < TURN_SECONDS:
                return

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil:
        pass

    cdef void lock(self) noexcept nogil:
        PyThread_acquire_lock(self.mutex, WAIT_LOCK)

    cdef void unlock(self) noexcept nogil:
        PyThread_release_lock(self.mutex)
