// `PROGRAM faulty|fixed [NAME...]` runs the scenarios, all or the named ones. With FAIL in the
// environment it then exits 1, as a program does that has checked its results.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static bool fixed;

struct Scenario {
    const char *name;
    void (*run)();
};

static std::vector<Scenario> scenarios;

#define SCENARIO(name)                                                            \
    static void run_##name();                                                     \
    static bool name##_listed = (scenarios.push_back({#name, run_##name}), true); \
    static void run_##name()

template <typename T> static T *fresh(size_t count) {
    T *array;
    cudaMalloc(&array, count * sizeof(T));
    return array;
}

template <typename T> static T *zeros(size_t count) {
    T *array = fresh<T>(count);
    cudaMemset(array, 0, count * sizeof(T));
    return array;
}

// Ends the program unless a corrected scenario has the right result.
#define EXPECT(condition)                       \
    if (fixed && !(condition)) {                \
        printf("line %d is wrong\n", __LINE__); \
        exit(1);                                \
    }

template <typename T> static std::vector<T> fetch(const T *array, size_t count) {
    std::vector<T> host(count);
    cudaMemcpy(host.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost);
    return host;
}

int main(int count, char **arguments) {
    fixed = !strcmp(arguments[1], "fixed");
    for (const Scenario &scenario : scenarios) {
        bool is_wanted = count == 2;
        for (int i = 2; i < count; i++)
            is_wanted |= !strcmp(arguments[i], scenario.name);
        if (is_wanted)
            scenario.run();
    }
    puts(cudaDeviceSynchronize() ? "failed" : "ok");
    return getenv("FAIL") != nullptr;
}
