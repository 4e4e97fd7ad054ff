// The optimiser of examples/lib/optimiser.vlad, with the same calls for values and for gradients.
// It compares squared lengths with the squared tolerance, which saves two square roots an iteration.
#pragma once

#include "harness.hpp"

template <class Real, std::size_t N>
Real magnitude_squared(const std::array<Real, N>& v) {
    Real total = v[0] * v[0];
    for (std::size_t i = 1; i < N; ++i) total += v[i] * v[i];
    return total;
}

struct Optimiser {
    double first_step, tolerance;

    template <class Real, std::size_t N, class Value, class Gradient>
    std::array<Real, N> argmin(Value f, Gradient gradient, std::array<Real, N> x) const {
        const double tolerance_squared = tolerance * tolerance;
        Real fx = f(x);
        std::array<Real, N> slope = gradient(x);
        double step = first_step;
        int streak = 0;
        while (magnitude_squared(slope) > tolerance_squared) {
            if (streak == 10) {
                step *= 2;
                streak = 0;
            }
            std::array<Real, N> next, move;
            for (std::size_t i = 0; i < N; ++i) {
                next[i] = x[i] - step * slope[i];
                move[i] = x[i] - next[i];
            }
            if (magnitude_squared(move) <= tolerance_squared) break;
            const Real f_next = f(next);
            if (f_next < fx) {
                x = next;
                fx = f_next;
                slope = gradient(x);
                ++streak;
            } else {
                step /= 2;
                streak = 0;
            }
        }
        return x;
    }
};
