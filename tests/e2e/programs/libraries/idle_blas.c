/* Poses as cuBLAS on a simulated card, where NVIDIA's own cannot run. It writes nothing, as far as
 * cuwhy can see, and neither does a real library's kernel. */
int cublasCreate_v2(void **handle) {
    static int object;
    *handle = &object;
    return 0;
}

int cublasScopy_v2(void) {
    return 0;
}

int cublasSscal_v2(void) {
    return 0;
}

int cublasSetPointerMode_v2(void) {
    return 0;
}
