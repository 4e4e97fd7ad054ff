// What the C++ programs share: reading the input, and timing the solves.
// The input is that of the VLAD program of the same name in ../programs.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>

template <std::size_t N>
using Vector = std::array<double, N>;

inline double read_real() {
    double x;
    if (std::scanf("%lf", &x) != 1) {
        std::fputs("error: expected a real on standard input\n", stderr);
        std::exit(1);
    }
    return x;
}

template <std::size_t N>
Vector<N> read_vector() {
    Vector<N> v;
    for (double& x : v) x = read_real();
    return v;
}

// Prints the mean answer of `count` solves on one line, and the seconds that they took on the next.
// Every solve gets its own start and every answer is used, so none can be hoisted or dropped.
template <std::size_t N, class Solve>
void time_solves(long count, const Vector<N>& start, Solve solve) {
    const auto began = std::chrono::steady_clock::now();
    decltype(solve(start)) total{};
    for (long index = 0; index < count; ++index) {
        Vector<N> nudged = start;
        for (double& x : nudged) x += index * 1e-13;
        const auto answer = solve(nudged);
        for (std::size_t i = 0; i < total.size(); ++i) total[i] += answer[i];
    }
    // The compiler may not move the solves past the clock.
    asm volatile("" : : "m"(total) : "memory");
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;

    for (std::size_t i = 0; i < total.size(); ++i) std::printf("%s%.17g", i ? " " : "", total[i] / count);
    std::printf("\n%.9f\n", elapsed.count());
}
