// Gradient descent at a fixed rate.
#pragma once

#include <cmath>

#include "harness.hpp"

template <std::size_t N, class Gradient>
Vector<N> descend(Gradient gradient, Vector<N> x, double rate, long steps) {
    for (long step = 0; step < steps; ++step) {
        const Vector<N> slope = gradient(x);
        for (std::size_t i = 0; i < N; ++i) x[i] -= rate * slope[i];
    }
    return x;
}

// For unknowns that must stay positive. The gradient is with respect to their logarithms.
template <std::size_t N, class Gradient>
Vector<N> descend_in_logs(Gradient gradient, Vector<N> x, double rate, long steps) {
    for (double& unknown : x) unknown = std::log(unknown);
    x = descend(gradient, x, rate, steps);
    for (double& unknown : x) unknown = std::exp(unknown);
    return x;
}
