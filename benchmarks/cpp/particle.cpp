// particle, with its derivatives worked out by hand.
//
// With d = x − c for a charge c, and r = |d|, the potential is Σ 1/r and the acceleration is a = Σ d/r³.
//
// There is one parameter, so its tangent (written with a dot) is carried forward beside the path. The first
// charge is lowered by w, so ḋ = ẋ + (0, 1) for it and ḋ = ẋ for the other. Then
//
//     ȧ = Σ (ḋ − 3 (d·ḋ)/r² d) / r³.
//
// The particle lands at m = x₀ + t v₀ with t = −x₁/v₁, so ṫ = −(ẋ₁ + t v̇₁)/v₁ and ṁ = ẋ₀ + ṫ v₀ + t v̇₀.
// The objective is E = m², and Ė = 2 m ṁ.
//
// What this skips: the potential is never computed, nor the acceleration of the last step, and nothing is
// saved for a backward pass. A charge costs one division and one square root a step, tangent included, and
// neither waits for the other, as 1/r³ = r (1/r²)². The two charges share each instruction.
#include <cmath>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "optimiser.hpp"

// One SIMD lane for each charge. The particle's own state is the same in both.
using Lanes = double __attribute__((vector_size(2 * sizeof(double))));

struct Point {
    Lanes x, y;
};

static Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
static Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
static Point operator*(Lanes k, Point a) { return {k * a.x, k * a.y}; }
static Lanes dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }

static Lanes in_both_lanes(double k) { return Lanes{k, k}; }
static Point read_point() { return {in_both_lanes(read_real()), in_both_lanes(read_real())}; }
static Point sum_over_charges(Point p) { return p + Point{{p.x[1], p.x[0]}, {p.y[1], p.y[0]}}; }

static Lanes square_root(Lanes k) {
#ifdef __SSE2__
    // Two calls of std::sqrt would stay apart, as each may set errno.
    return _mm_sqrt_pd(k);
#else
    return Lanes{std::sqrt(k[0]), std::sqrt(k[1])};
#endif
}

// What the charges add to the velocity in one step.
struct Push {
    Point d;
    Lanes inverse_square, strength;

    Push(Point offset, Lanes dt) : d(offset) {
        const Lanes square = dot(d, d);
        inverse_square = 1 / square;
        strength = (dt * inverse_square * inverse_square) * square_root(square);
    }
    Point value() const { return sum_over_charges(strength * d); }
    Point tangent(Point d_dot) const {
        return sum_over_charges(strength * (d_dot - (3 * inverse_square * dot(d, d_dot)) * d));
    }
};

struct Flight {
    Point charges, position, velocity;
    Lanes dt;

    double squared_miss(double w) const {
        const Point lowered{charges.x, charges.y - Lanes{w, 0}};
        Point x = position, v = velocity;
        for (Point next = x + dt * v; next.y[0] > 0; next = x + dt * v) {
            v = v + Push(x - lowered, dt).value();
            x = next;
        }
        const Lanes miss = x.x - x.y / v.y * v.x;
        return (miss * miss)[0];
    }

    double slope(double w) const {
        const Point lowered{charges.x, charges.y - Lanes{w, 0}};
        Point x = position, v = velocity, x_dot{}, v_dot{};
        for (Point next = x + dt * v; next.y[0] > 0; next = x + dt * v) {
            const Push push(x - lowered, dt);
            const Point next_dot = x_dot + dt * v_dot;
            v = v + push.value();
            v_dot = v_dot + push.tangent({x_dot.x, x_dot.y + Lanes{1, 0}});
            x = next;
            x_dot = next_dot;
        }
        const Lanes t = -x.y / v.y;
        const Lanes t_dot = -(x_dot.y + t * v_dot.y) / v.y;
        return (2 * (x.x + t * v.x) * (x_dot.x + t_dot * v.x + t * v_dot.x))[0];
    }
};

int main() {
    const long count = read_real();
    const Vector<1> start = read_vector<1>();
    const Vector<2> movable = read_vector<2>(), fixed = read_vector<2>();
    const Point charges{{movable[0], fixed[0]}, {movable[1], fixed[1]}};
    const Flight flight{charges, read_point(), read_point(), in_both_lanes(read_real())};
    const Optimiser optimiser{read_real(), read_real()};
    time_solves(count, start, [&](const Vector<1>& nudged) {
        return optimiser.argmin([&](const Vector<1>& w) { return flight.squared_miss(w[0]); },
                                [&](const Vector<1>& w) { return Vector<1>{flight.slope(w[0])}; }, nudged);
    });
}
