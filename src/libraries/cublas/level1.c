/* Vectors. These refuse no size or step: with n of 0 or less they do nothing, and give 0. */
#include "libraries/cublas/cublas.h"
#include "libraries/entry.h"

#include <stdio.h>
#include <string.h>

SIGNATURE(scal, POINTER handle; INTEGER n; POINTER alpha, x; INTEGER incx);
SIGNATURE(axpy, POINTER handle; INTEGER n; POINTER alpha, x; INTEGER incx; POINTER y; INTEGER incy);
SIGNATURE(pair, POINTER handle; INTEGER n; POINTER x; INTEGER incx; POINTER y; INTEGER incy);
SIGNATURE(dot, POINTER handle; INTEGER n; POINTER x; INTEGER incx; POINTER y; INTEGER incy;
          POINTER result);
SIGNATURE(reduce, POINTER handle; INTEGER n; POINTER x; INTEGER incx; POINTER result);
SIGNATURE(rot, POINTER handle; INTEGER n; POINTER x; INTEGER incx; POINTER y; INTEGER incy;
          POINTER c, s);
SIGNATURE(rotm, POINTER handle; INTEGER n; POINTER x; INTEGER incx; POINTER y; INTEGER incy;
          POINTER param);
SIGNATURE(rotg, POINTER handle, a, b, c, s);
SIGNATURE(rotmg, POINTER handle, d1, d2, x1, y1, param);
SIGNATURE(scal_ex, POINTER handle; INTEGER n; POINTER alpha; OPTION alphaType; POINTER x;
          OPTION xType; INTEGER incx; OPTION executionType);
SIGNATURE(axpy_ex, POINTER handle; INTEGER n; POINTER alpha; OPTION alphaType; POINTER x;
          OPTION xType; INTEGER incx; POINTER y; OPTION yType; INTEGER incy; OPTION executiontype);
SIGNATURE(pair_ex, POINTER handle; INTEGER n; POINTER x; OPTION xType; INTEGER incx; POINTER y;
          OPTION yType; INTEGER incy);
SIGNATURE(dot_ex, POINTER handle; INTEGER n; POINTER x; OPTION xType; INTEGER incx; POINTER y;
          OPTION yType; INTEGER incy; POINTER result; OPTION resultType, executionType);
SIGNATURE(reduce_ex, POINTER handle; INTEGER n; POINTER x; OPTION xType; INTEGER incx;
          POINTER result; OPTION resultType, executionType);
SIGNATURE(find_ex, POINTER handle; INTEGER n; POINTER x; OPTION xType; INTEGER incx;
          POINTER result);
SIGNATURE(rot_ex, POINTER handle; INTEGER n; POINTER x; OPTION xType; INTEGER incx; POINTER y;
          OPTION yType; INTEGER incy; POINTER c, s; OPTION csType, executiontype);

enum { REAL_SCALAR = 1, SWAPS = 1 };

/* ---- Describing ---- */

static const struct value_type *scalar_type(const struct library_call *call) {
    return call->row->constant == REAL_SCALAR ? numbers_real_type(call->type) : call->type;
}

static void describe_scal(struct library_call *call) {
    const struct scal_arguments *a = library_arguments(call);
    library_scalar(call, &a->alpha, READ, scalar_type(call));
    library_vector(call, &a->x, UPDATE, call->type, a->n, &a->incx);
    cublas_skip_if(call, a->n <= 0 || a->incx <= 0);
}

static void describe_axpy(struct library_call *call) {
    const struct axpy_arguments *a = library_arguments(call);
    struct library_operand *alpha = library_scalar(call, &a->alpha, READ, call->type);
    library_vector(call, &a->x, READ, call->type, a->n, &a->incx)->factor = alpha;
    library_vector(call, &a->y, UPDATE, call->type, a->n, &a->incy);
    cublas_skip_if(call, a->n <= 0);
}

static void describe_pair(struct library_call *call) {
    const struct pair_arguments *a = library_arguments(call);
    bool swaps = call->row->constant == SWAPS;
    library_vector(call, &a->x, swaps ? UPDATE : READ, call->type, a->n, &a->incx);
    library_vector(call, &a->y, swaps ? UPDATE : WRITE, call->type, a->n, &a->incy);
    cublas_skip_if(call, a->n <= 0);
}

static void describe_dot(struct library_call *call) {
    const struct dot_arguments *a = library_arguments(call);
    library_vector(call, &a->x, READ, call->type, a->n, &a->incx);
    library_vector(call, &a->y, READ, call->type, a->n, &a->incy);
    library_scalar(call, &a->result, WRITE, call->type);
}

static void describe_norm(struct library_call *call) {
    const struct reduce_arguments *a = library_arguments(call);
    library_vector(call, &a->x, READ, call->type, a->incx > 0 ? a->n : 0, &a->incx);
    library_scalar(call, &a->result, WRITE, numbers_real_type(call->type));
}

static const struct value_type *index_type(const struct library_call *call) {
    return call->entry->is_wide ? TYPE_OF(I64) : TYPE_OF(I32);
}

static void describe_find(struct library_call *call) {
    const struct reduce_arguments *a = library_arguments(call);
    library_vector(call, &a->x, READ, call->type, a->incx > 0 ? a->n : 0, &a->incx);
    library_scalar(call, &a->result, WRITE, index_type(call));
}

static void describe_rot(struct library_call *call) {
    const struct rot_arguments *a = library_arguments(call);
    library_vector(call, &a->x, UPDATE, call->type, a->n, &a->incx);
    library_vector(call, &a->y, UPDATE, call->type, a->n, &a->incy);
    library_scalar(call, &a->c, READ, numbers_real_type(call->type));
    library_scalar(call, &a->s, READ, scalar_type(call));
    cublas_skip_if(call, a->n <= 0);
}

/* A flag, and those of four entries that the flag does not imply. */
static void describe_rotation(struct library_call *call, const POINTER *slot, unsigned access) {
    if (call->scalars_on_device)
        library_array(call, slot, access | PARTLY, call->type, 5);
    else
        library_host_array(call, slot, access | PARTLY, call->type, 5)->mode_call =
            call->library->mode_call;
}

static void describe_rotm(struct library_call *call) {
    const struct rotm_arguments *a = library_arguments(call);
    library_vector(call, &a->x, UPDATE, call->type, a->n, &a->incx);
    library_vector(call, &a->y, UPDATE, call->type, a->n, &a->incy);
    describe_rotation(call, &a->param, READ);
    cublas_skip_if(call, a->n <= 0);
}

static void describe_rotg(struct library_call *call) {
    const struct rotg_arguments *a = library_arguments(call);
    library_scalar(call, &a->a, UPDATE, call->type);
    library_scalar(call, &a->b, UPDATE, call->type);
    library_scalar(call, &a->c, WRITE, numbers_real_type(call->type));
    library_scalar(call, &a->s, WRITE, call->type);
}

static void describe_rotmg(struct library_call *call) {
    const struct rotmg_arguments *a = library_arguments(call);
    library_scalar(call, &a->d1, UPDATE, call->type);
    library_scalar(call, &a->d2, UPDATE, call->type);
    library_scalar(call, &a->x1, UPDATE, call->type);
    library_scalar(call, &a->y1, READ, call->type);
    describe_rotation(call, &a->param, WRITE);
}

/* ---- The Ex forms, whose vectors may be of half precision ---- */

static const struct value_type *vector_type(struct library_call *call, const OPTION *argument) {
    const struct value_type *type = cublas_type(call, argument);
    bool is_half = type == TYPE_OF(F16) || type == TYPE_OF(BF16);
    if (type && !is_half && numbers_real_type(type) != TYPE_OF(F32) &&
        numbers_real_type(type) != TYPE_OF(F64))
        finding_fix(library_refuse(call, CUBLAS_NOT_SUPPORTED, "takes no %s vectors", type->name),
                    "convert the vector to a floating-point type");
    call->type = is_half ? TYPE_OF(F32) : type;
    return call->is_stopped ? NULL : type;
}

static bool require_type(struct library_call *call, const OPTION *argument,
                         const struct value_type *wanted) {
    const struct value_type *type = cublas_type(call, argument);
    const char *name = library_name_of(call, argument);
    if (type && type != wanted)
        finding_fix(library_refuse(call, CUBLAS_NOT_SUPPORTED,
                                   "is given %s for %s, which does not go with the type of x",
                                   type->name, name),
                    "use %s for %s", wanted->name, name);
    return !call->is_stopped;
}

static void describe_scal_ex(struct library_call *call) {
    const struct scal_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    if (!require_type(call, &a->alphaType, call->type) ||
        !require_type(call, &a->executionType, call->type))
        return;
    library_scalar(call, &a->alpha, READ, call->type);
    library_vector(call, &a->x, UPDATE, type, a->n, &a->incx);
    cublas_skip_if(call, a->n <= 0 || a->incx <= 0);
}

static void describe_axpy_ex(struct library_call *call) {
    const struct axpy_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    if (!require_type(call, &a->yType, type) || !require_type(call, &a->alphaType, call->type) ||
        !require_type(call, &a->executiontype, call->type))
        return;
    struct library_operand *alpha = library_scalar(call, &a->alpha, READ, call->type);
    library_vector(call, &a->x, READ, type, a->n, &a->incx)->factor = alpha;
    library_vector(call, &a->y, UPDATE, type, a->n, &a->incy);
    cublas_skip_if(call, a->n <= 0);
}

static void describe_pair_ex(struct library_call *call) {
    const struct pair_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    bool swaps = call->row->constant == SWAPS;
    if (!require_type(call, &a->yType, type))
        return;
    library_vector(call, &a->x, swaps ? UPDATE : READ, type, a->n, &a->incx);
    library_vector(call, &a->y, swaps ? UPDATE : WRITE, type, a->n, &a->incy);
    cublas_skip_if(call, a->n <= 0);
}

static void describe_dot_ex(struct library_call *call) {
    const struct dot_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    if (!require_type(call, &a->yType, type) || !require_type(call, &a->resultType, type) ||
        !require_type(call, &a->executionType, call->type))
        return;
    library_vector(call, &a->x, READ, type, a->n, &a->incx);
    library_vector(call, &a->y, READ, type, a->n, &a->incy);
    library_scalar(call, &a->result, WRITE, type);
}

static void describe_norm_ex(struct library_call *call) {
    const struct reduce_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    if (!type || !require_type(call, &a->resultType, numbers_real_type(type)))
        return;
    library_vector(call, &a->x, READ, type, a->incx > 0 ? a->n : 0, &a->incx);
    library_scalar(call, &a->result, WRITE, numbers_real_type(type));
}

static void describe_sum_ex(struct library_call *call) {
    const struct reduce_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    if (!type || !require_type(call, &a->resultType, numbers_real_type(call->type)) ||
        !require_type(call, &a->executionType, call->type))
        return;
    library_vector(call, &a->x, READ, type, a->incx > 0 ? a->n : 0, &a->incx);
    library_scalar(call, &a->result, WRITE, numbers_real_type(call->type));
}

static void describe_find_ex(struct library_call *call) {
    const struct find_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    library_vector(call, &a->x, READ, type, a->incx > 0 ? a->n : 0, &a->incx);
    library_scalar(call, &a->result, WRITE, index_type(call));
}

static void describe_rot_ex(struct library_call *call) {
    const struct rot_ex_arguments *a = library_arguments(call);
    const struct value_type *type = vector_type(call, &a->xType);
    if (type && numbers_is_complex(type))
        library_unsupported(call, "cublasRotEx on complex vectors");
    if (!require_type(call, &a->yType, type) || !require_type(call, &a->csType, type))
        return;
    library_vector(call, &a->x, UPDATE, type, a->n, &a->incx);
    library_vector(call, &a->y, UPDATE, type, a->n, &a->incy);
    library_scalar(call, &a->c, READ, type);
    library_scalar(call, &a->s, READ, type);
    cublas_skip_if(call, a->n <= 0);
}

/* ---- Routines that return a value. Fortran compilers differ in how, so these use CBLAS. ---- */

struct reduction {
    int count, step;
    void *vector;
    void *function;
};

/* The row's routine has four names, for the types S, D, C and Z. */
static struct reduction begin_reduction(struct blas_step *step) {
    const struct library_call *call = library_call_of(step->run);
    const POINTER *slot = (const POINTER *)library_argument_named(call, "x");
    const char *name = call->row->routine;
    char symbol[32];
    int place =
        2 * numbers_is_complex(call->type) + (numbers_real_type(call->type) == TYPE_OF(F64));
    while (place--)
        name += strcspn(name, " ") + 1;
    snprintf(symbol, sizeof symbol, "cblas_%.*s", (int)strcspn(name, " "), name);
    return (struct reduction){(int)library_operand_in(step->run, slot)->shape[0],
                              (int)*library_argument_named(call, "incx"), blas_operand(step, slot),
                              openblas_find(symbol)};
}

static void store_result(struct library_run *run, double complex value) {
    const POINTER *slot = (const POINTER *)library_argument_named(library_call_of(run), "result");
    if (!run->failure)
        numbers_store(library_operand_in(run, slot)->type, library_host(run, slot), 0, value);
}

static void compute_norm(struct library_run *run) {
    struct blas_step step = {.run = run};
    struct reduction x = begin_reduction(&step);
    if (x.count <= 0 || run->failure)
        store_result(run, 0);
    else if (numbers_real_type(library_call_of(run)->type) == TYPE_OF(F32))
        store_result(run, ((float (*)(int, void *, int))x.function)(x.count, x.vector, x.step));
    else
        store_result(run, ((double (*)(int, void *, int))x.function)(x.count, x.vector, x.step));
}

static void compute_find(struct library_run *run) {
    struct blas_step step = {.run = run};
    struct reduction x = begin_reduction(&step);
    size_t (*find)(int, void *, int) = x.function;
    store_result(run,
                 x.count > 0 && !run->failure ? (double)find(x.count, x.vector, x.step) + 1 : 0);
}

static void compute_dot(struct library_run *run) {
    const struct library_call *call = library_call_of(run);
    struct blas_step step = {.run = run};
    struct reduction x = begin_reduction(&step);
    void *y = blas_operand(&step, (const POINTER *)library_argument_named(call, "y"));
    int y_step = (int)*library_argument_named(call, "incy");
    double complex sum = 0;
    if (x.count <= 0 || run->failure) {
        store_result(run, 0);
    } else if (numbers_is_complex(call->type)) {
        void (*dot)(int, void *, int, void *, int, void *) = x.function;
        dot(x.count, x.vector, x.step, y, y_step, &sum);
        store_result(run, numbers_load(call->type, &sum, 0));
    } else if (call->type == TYPE_OF(F32)) {
        float (*dot)(int, void *, int, void *, int) = x.function;
        store_result(run, dot(x.count, x.vector, x.step, y, y_step));
    } else {
        double (*dot)(int, void *, int, void *, int) = x.function;
        store_result(run, dot(x.count, x.vector, x.step, y, y_step));
    }
}

#define DOT .compute = compute_dot, .routine = "sdot ddot cdotu_sub zdotu_sub"
#define DOTC .compute = compute_dot, .routine = "sdot ddot cdotc_sub zdotc_sub"
#define NRM2 .compute = compute_norm, .routine = "snrm2 dnrm2 scnrm2 dznrm2"
#define ASUM .compute = compute_norm, .routine = "sasum dasum scasum dzasum"
#define AMAX .compute = compute_find, .routine = "isamax idamax icamax izamax"
#define AMIN .compute = compute_find, .routine = "isamin idamin icamin izamin"

const struct library_row cublas_level1_rows[] = {
    BLAS_ROW("cublas{S,D,C,Z}scal_v2", "SDCZ", scal, describe_scal, blas_compute),
    BLAS_ROW("cublas{Cs,Zd}scal_v2", "CZ", scal, describe_scal, blas_compute,
             .constant = REAL_SCALAR),
    BLAS_ROW("cublas{S,D,C,Z}axpy_v2", "SDCZ", axpy, describe_axpy, blas_compute),
    BLAS_ROW("cublas{S,D,C,Z}copy_v2", "SDCZ", pair, describe_pair, blas_compute),
    BLAS_ROW("cublas{S,D,C,Z}swap_v2", "SDCZ", pair, describe_pair, blas_compute,
             .constant = SWAPS),
    BLAS_ROW("cublas{Sdot,Ddot,Cdotu,Zdotu}_v2", "SDCZ", dot, describe_dot, DOT),
    BLAS_ROW("cublas{C,Z}dotc_v2", "CZ", dot, describe_dot, DOTC),
    BLAS_ROW("cublas{S,D,Sc,Dz}nrm2_v2", "SDCZ", reduce, describe_norm, NRM2),
    BLAS_ROW("cublas{S,D,Sc,Dz}asum_v2", "SDCZ", reduce, describe_norm, ASUM),
    BLAS_ROW("cublasI{s,d,c,z}amax_v2", "SDCZ", reduce, describe_find, AMAX),
    BLAS_ROW("cublasI{s,d,c,z}amin_v2", "SDCZ", reduce, describe_find, AMIN),
    BLAS_ROW("cublas{S,D,C,Z}rot_v2", "SDCZ", rot, describe_rot, blas_compute),
    BLAS_ROW("cublas{Cs,Zd}rot_v2", "CZ", rot, describe_rot, blas_compute, .constant = REAL_SCALAR),
    BLAS_ROW("cublas{S,D}rotm_v2", "SD", rotm, describe_rotm, blas_compute),
    BLAS_ROW("cublas{S,D,C,Z}rotg_v2", "SDCZ", rotg, describe_rotg, blas_compute),
    BLAS_ROW("cublas{S,D}rotmg_v2", "SD", rotmg, describe_rotmg, blas_compute),
    BLAS_ROW("cublasScalEx", NULL, scal_ex, describe_scal_ex, blas_compute, .routine = "scal"),
    BLAS_ROW("cublasAxpyEx", NULL, axpy_ex, describe_axpy_ex, blas_compute, .routine = "axpy"),
    BLAS_ROW("cublasCopyEx", NULL, pair_ex, describe_pair_ex, blas_compute, .routine = "copy"),
    BLAS_ROW("cublasSwapEx", NULL, pair_ex, describe_pair_ex, blas_compute, .routine = "swap",
             .constant = SWAPS),
    BLAS_ROW("cublasRotEx", NULL, rot_ex, describe_rot_ex, blas_compute, .routine = "rot"),
    BLAS_ROW("cublasDotEx", NULL, dot_ex, describe_dot_ex, DOT),
    BLAS_ROW("cublasDotcEx", NULL, dot_ex, describe_dot_ex, DOTC),
    BLAS_ROW("cublasNrm2Ex", NULL, reduce_ex, describe_norm_ex, NRM2),
    BLAS_ROW("cublasAsumEx", NULL, reduce_ex, describe_sum_ex, ASUM),
    BLAS_ROW("cublasIamaxEx", NULL, find_ex, describe_find_ex, AMAX),
    BLAS_ROW("cublasIaminEx", NULL, find_ex, describe_find_ex, AMIN),
    {0},
};
