"""Uses CUDA in a pool, with each helper process that multiprocessing has, and closes nothing."""

import ctypes
import multiprocessing
import sys
from multiprocessing import shared_memory


def start_cuda(_):
    return ctypes.CDLL("libcuda.so.1").cuInit(0)


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    manager = context.Manager()
    memory = shared_memory.SharedMemory(create=True, size=16)
    pool = context.Pool(2)
    print(pool.map(start_cuda, range(3)))
    memory.unlink()
