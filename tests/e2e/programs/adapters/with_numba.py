import numpy as np
from numba import config, cuda, float32, guvectorize, int32
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32
from scenarios import adapter_calls, main, scenario

config.CUDA_LOW_OCCUPANCY_WARNINGS = config.CUDA_WARN_ON_IMPLICIT_COPY = False


def zeros(*shape, order="C"):
    return cuda.to_device(np.zeros(shape, np.float32, order))


@scenario
def column(faulty):
    @cuda.jit
    def mark(table, j):
        table[cuda.grid(1), j] = 1  # BLAME column
        table[cuda.grid(1), -3] = 2

    table = zeros(9, 3)
    mark[1, 8](table, 3 if faulty else -1)
    assert table.copy_to_host().tolist() == [[2, 0, 1]] * 8 + [[0, 0, 0]]


@scenario
def fortran_row(faulty):
    @cuda.jit
    def count(votes, i):
        cuda.atomic.add(votes, (i, 1), 1)  # BLAME fortran_row

    votes = zeros(4, 5, order="F")
    count[1, 8](votes, -5 if faulty else -4)
    assert votes[0, 1] == 8


@scenario
def row_in_device_function(faulty):
    @cuda.jit(device=True)
    def element(row, j):
        return row[j]  # BLAME row_in_device_function

    @cuda.jit
    def pick(matrix, out, j):
        out[0] = element(matrix[1], j)

    out = zeros(1)
    pick[1, 1](cuda.to_device(np.arange(18, dtype=np.float32).reshape(3, 6)), out, 5 + faulty)
    assert out[0] == 11


@scenario
def local_array(faulty):
    @cuda.jit
    def total(out, n):
        terms = cuda.local.array(4, int32)
        for i in range(n):
            terms[i] = i  # BLAME local_array
        out[0] = terms[1] + terms[3]

    out = zeros(1)
    total[1, 1](out, 4 + faulty)
    assert out[0] == 4


@scenario
def shared_array(faulty):
    @cuda.jit
    def rotate(out):
        # One past 32 elements would leave the block's shared memory, and end a card's context.
        tile = cuda.shared.array(24, float32)
        t = cuda.threadIdx.x
        tile[t] = t  # BLAME shared_array
        cuda.syncthreads()
        if t < 24:
            out[t] = tile[23 - t]

    out = zeros(24)
    rotate[1, 24 + faulty](out)
    assert out[0] == 23


@scenario
def view(faulty):
    @cuda.jit
    def fill(pair):
        pair[1][cuda.grid(1)] = 1  # BLAME view

    whole = zeros(64)
    fill[1, 10 + faulty]((whole[:5], whole[20:30]))
    assert whole.copy_to_host().sum() == 10


@scenario
def inside_library(faulty):
    @cuda.jit
    def draw(states, out):
        i = cuda.grid(1)
        out[i] = xoroshiro128p_uniform_float32(states, i)  # BLAME inside_library

    draw[1, 4](create_xoroshiro128p_states(4 - faulty, seed=1), zeros(4))


@scenario
def linked_source(faulty):
    source = cuda.CUSource("""
        extern "C" __device__ int poke(void *, float *cells, int i) {
            cells[i] = 7;  // BLAME linked_source
            return 0;
        }""")
    poke = cuda.declare_device("poke", "void(CPointer(float32), int32)", link=source)

    @cuda.jit("void(CPointer(float32), int32)")
    def call(cells, i):
        poke(cells, i)

    cells = zeros(6)
    call[1, 1](cells.__cuda_array_interface__["data"][0], 5 + faulty)
    assert cells[5] == 7


@scenario
def gufunc(faulty):
    @guvectorize(["void(float32[:], int64, float32[:])"], "(n),()->()", target="cuda")
    def last(samples, back, out):
        out[0] = samples[-back if back else samples.size]  # BLAME gufunc

    assert last(np.arange(8, dtype=np.float32).reshape(2, 4), 1 - faulty).tolist() == [3, 7]


@scenario
def assertion(faulty):
    @cuda.jit(debug=True, opt=False)
    def check(limit):
        if cuda.threadIdx.x >= limit:  # Numba cannot compile `assert` under Python 3.14.
            raise AssertionError("too many threads")  # BLAME assertion

    check[1, 4](4 - faulty)


@scenario
def division(faulty):
    @cuda.jit(debug=True, opt=False)
    def share(out, parts):
        out[0] = 12 / parts  # BLAME division

    share[1, 1](zeros(1), 1 - faulty)


@scenario
def raise_in_callee(faulty):
    @cuda.jit(device=True, debug=True, opt=False)
    def ratio(whole, parts):
        return whole // parts  # BLAME raise_in_callee

    @cuda.jit(debug=True, opt=False)
    def split(out, parts):
        out[0] = ratio(12, parts)

    split[1, 1](zeros(1), 1 - faulty)


@scenario
def grid_sync(faulty):
    @cuda.jit
    def swap(cells, out):
        cells[cuda.grid(1)] = cuda.blockIdx.x
        cuda.cg.this_grid().sync()
        out[cuda.grid(1)] = cells[cells.size - 1 - cuda.grid(1)]

    out = zeros(96)
    swap[100_000 if faulty else 3, 32](zeros(96), out)  # BLAME grid_sync
    assert out[0] == 2


@cuda.jit("void(float32[:], float32)")
def set_first(vector, value):
    vector[0] = value


@scenario
def with_little_python(_):
    vector = zeros(4)
    called = adapter_calls(lambda: set_first[1, 1](vector, 1))
    assert called == ["checked_call", "_fits", "get_function_in_turn"]


@scenario
def dtype(faulty):
    set_first[1, 1](np.zeros(4, np.float64 if faulty else np.float32), 1)  # BLAME dtype


@scenario
def rank(faulty):
    set_first[1, 1](zeros(2, 2) if faulty else zeros(4), 1)  # BLAME rank


@scenario
def no_blocks(faulty):
    set_first[100 // 256 if faulty else 1, 1](zeros(4), 1)  # BLAME no_blocks


main()
