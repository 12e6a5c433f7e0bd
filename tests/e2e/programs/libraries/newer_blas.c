/* With LIBRARY, a cuBLAS of a later release, which has a call that cuwhy has never heard of.
 * Without, a program that is linked with it, and makes that call if it is given an argument. */
int cublasCreate_v2(void **handle);
int cublasOfLaterYears(void);

#ifdef LIBRARY
int cublasCreate_v2(void **handle) {
    return 1;
}

int cublasOfLaterYears(void) {
    return 0;
}
#else
int main(int count, char **arguments) {
    void *handle;
    return cublasCreate_v2(&handle) || (count > 1 && cublasOfLaterYears()); /* BLAME */
}
#endif
