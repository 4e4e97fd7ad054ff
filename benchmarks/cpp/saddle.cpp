// saddle, with its derivatives worked out by hand.
//
// f(u, v) = |u|² − |v|². The inner search minimises −f over v, and that gradient is 2v.
//
// The outer objective is g(u) = f(u, reply(u)), so ∇g = 2u − 2·reply′(u)ᵀ·reply(u). An inner iterate is
// v − η·2v, in which u has no part: it reaches only the comparisons. So reply′ = 0 and ∇g = 2u.
//
// What this skips: an outer gradient runs no inner search at all. Every outer value still runs one.
#include "optimiser.hpp"

using Point = Vector<2>;

static double payoff(const Point& u, const Point& v) { return magnitude_squared(u) - magnitude_squared(v); }

static Vector<4> solve(const Optimiser& optimiser, const Point& start) {
    const auto twice = [](const Point& p) { return Point{2 * p[0], 2 * p[1]}; };
    const auto reply = [&](const Point& u) {
        return optimiser.argmin([&](const Point& v) { return -payoff(u, v); }, twice, start);
    };
    const Point u = optimiser.argmin([&](const Point& p) { return payoff(p, reply(p)); }, twice, start);
    const Point v = reply(u);
    return {u[0], u[1], v[0], v[1]};
}

int main() {
    const long count = read_real();
    const Point start = read_vector<2>();
    const Optimiser optimiser{read_real(), read_real()};
    time_solves(count, start, [&](const Point& nudged) { return solve(optimiser, nudged); });
}
