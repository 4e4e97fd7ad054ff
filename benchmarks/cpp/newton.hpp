// The Newton iteration of examples/lib/epidemic.vlad, with the same calls for gradients and for products.
#pragma once

#include <cmath>

#include "harness.hpp"

using Rates = Vector<4>;

inline double dot(const Rates& a, const Rates& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]; }

template <class Times>
Rates conjugate_gradients(Times times, const Rates& b) {
    Rates x{}, residual = b, direction = b;
    for (std::size_t round = 0; round < b.size(); ++round) {
        const Rates image = times(direction);
        const double before = dot(residual, residual), stride = before / dot(direction, image);
        for (std::size_t i = 0; i < b.size(); ++i) {
            x[i] += stride * direction[i];
            residual[i] -= stride * image[i];
        }
        const double turn = dot(residual, residual) / before;
        for (std::size_t i = 0; i < b.size(); ++i) direction[i] = residual[i] + turn * direction[i];
    }
    return x;
}

// The fitted rates, then the standard error of log R₀. The derivatives are with respect to the log rates.
template <class Gradient, class HessianTimes>
Vector<5> fit_rates(Gradient gradient, HessianTimes hessian_times, Rates x, long newton_steps) {
    for (double& rate : x) rate = std::log(rate);
    const auto times = [&](const Rates& v) { return hessian_times(x, v); };
    for (long step = 0; step < newton_steps; ++step) {
        const Rates move = conjugate_gradients(times, gradient(x));
        for (std::size_t i = 0; i < x.size(); ++i) x[i] -= move[i];
    }
    const Rates contrast{1, -1, 0, 0};
    const double variance = dot(contrast, conjugate_gradients(times, contrast));
    return {std::exp(x[0]), std::exp(x[1]), std::exp(x[2]), std::exp(x[3]), std::sqrt(variance)};
}
