// The objective of both probabilistic programs, with its derivatives worked out by hand.
//
// With qᵢ = 1 − pᵢ, the observations 0, 1 and 2 have likelihoods p₀, q₀p₁ and q₀q₁. For 0, 1, 2, 2 the
// product is L = p₀q₀³ · p₁q₁², so
//
//     ∂L/∂p₀ = q₀² (1 − 4p₀) · p₁q₁²    and    ∂L/∂p₁ = p₀q₀³ · q₁ (1 − 3p₁).
//
// What this skips: the whole interpreter, L itself, and the λ-calculus's divisions by a total weight that
// is always 1. Each step waits for the last, so the products are grouped to keep that chain short.
#include "harness.hpp"

static Vector<2> ascend(const Vector<2>& start, double rate, long steps) {
    auto [p0, p1] = start;
    for (long step = 0; step < steps; ++step) {
        const double q0 = 1 - p0, q1 = 1 - p1;
        const double shared = q0 * q1;
        const double move0 = (shared * shared) * ((1 - 4 * p0) * (rate * p1));
        const double move1 = (shared * (q0 * q0)) * ((1 - 3 * p1) * (rate * p0));
        p0 += move0;
        p1 += move1;
    }
    return {p0, p1};
}

int main() {
    const long count = read_real();
    const Vector<2> start = read_vector<2>();
    const double rate = read_real();
    const long steps = read_real();
    time_solves(count, start, [&](const Vector<2>& nudged) { return ascend(nudged, rate, steps); });
}
