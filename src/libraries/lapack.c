#include "libraries/lapack.h"

#include "checks/library/operands.h"

#include <inttypes.h>

int lapack_factor_in_order(const struct value_type *type, void *matrix, int64_t rows,
                           int64_t columns, int64_t leading) {
    double complex factor, minus_one;
    int info = 0;
    numbers_store(type, &minus_one, 0, -1);
    for (int64_t i = 0; i < rows && i < columns; i++) {
        char *corner = (char *)matrix + i * (leading + 1) * type->size;
        char *below = corner + type->size, *right = corner + leading * type->size;
        double complex pivot = numbers_load(type, corner, 0);
        info = info || pivot != 0 ? info : (int)i + 1;
        if (pivot == 0 || i + 1 == rows)
            continue;
        numbers_store(type, &factor, 0, 1 / pivot);
        OPENBLAS(type, "scal", INT(rows - i - 1), &factor, below, INT(1));
        OPENBLAS(type, "ger/geru", INT(rows - i - 1), INT(columns - i - 1), &minus_one, below,
                 INT(1), right, &leading, right + type->size, &leading);
    }
    return info;
}

int *lapack_pivots(struct library_run *run, const POINTER *slot, int64_t n, int64_t member,
                   const char *maker, bool has_pairs) {
    const struct library_operand *operand = library_operand_in(run, slot);
    int *pivots = library_scratch(run, (uint64_t)n, sizeof(int));
    bool is_in_pair = false;
    for (int64_t i = 0; pivots && i < n; i++) {
        double row =
            operand ? creal(numbers_load(operand->type, library_host(run, slot), member * n + i))
                    : (double)i + 1;
        double size = has_pairs && row < 0 ? -row : row;
        bool is_unpaired = has_pairs && (is_in_pair ? row > 0 : row < 0 && i + 1 == n);
        if (size >= 1 && size <= (double)n && !is_unpaired) {
            pivots[i] = (int)row;
            is_in_pair = row < 0 && !is_in_pair;
            continue;
        }
        struct finding *finding = library_finding(run->work, FINDING_OUT_OF_BOUNDS, operand->name);
        finding_title(finding, "%s is given row %.0f in %s[%" PRId64 "], but %s", run->work->name,
                      row, operand->name, member * n + i,
                      is_unpaired ? "negative ones come in pairs"
                                  : arena_format(&run->arena, "rows go from 1 to %" PRId64, n));
        finding_fix(finding, "pass the pivots that %s gave for the same matrix, as %s", maker,
                    operand->type->name);
        library_fail(run, finding, CUDA_SUCCESS);
        return NULL;
    }
    return pivots;
}
