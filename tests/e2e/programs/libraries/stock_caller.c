/* Poses as one of NVIDIA's libraries that calls cuBLAS for itself. */
int cublasScopy_v2(void *handle, int count, const float *x, int x_step, float *y, int y_step);

/* Gives the function that its calls are then bound to. */
void *copy_often(void *handle, int count, float *array) {
    for (int i = 0; i < 1000; i++)
        cublasScopy_v2(handle, count, array, 1, array, 1);
    return (void *)cublasScopy_v2;
}
