from cpython.pythread cimport PyThread_type_lock

from hmax_core.dispatch cimport Kernels


cdef class Task:
    cdef const Kernels* kernels
    cdef readonly Py_ssize_t n_items, scratch_size
    cdef Py_ssize_t next_item
    cdef PyThread_type_lock mutex

    cdef void run_item(self, Py_ssize_t item, float* scratch) noexcept nogil
    cdef void take_items(self, float* scratch) noexcept nogil
    cdef void lock(self) noexcept nogil
    cdef void unlock(self) noexcept nogil
