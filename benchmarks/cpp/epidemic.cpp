// epidemic, with its derivatives worked out by hand.
//
// The state is y = (S, I, B, C), and the rates per step are k = exp(x)/steps. A step moves the flows
// f = (k₀SI, k₁I, k₂B, k₃C), each from one compartment to the next.
//
// There are four unknowns, so the gradient of each quantity (written with a prime) fits in one SIMD register and
// is carried forward beside it. With eⱼ a unit vector, and a dot for the tangent in the direction v,
//
//     fⱼ′ = kⱼyⱼ′ + fⱼeⱼ,        ḟⱼ = kⱼẏⱼ + fⱼvⱼ,        ḟⱼ′ = kⱼẏⱼ′ + k̇ⱼyⱼ′ + ḟⱼeⱼ    for j > 0;
//     f₀′ = aS′ + bI′ + f₀e₀,    ḟ₀ = aṠ + bİ + f₀v₀,    ḟ₀′ = aṠ′ + bİ′ + ȧS′ + ḃI′ + ḟ₀e₀,
//
// where a = k₀I and b = k₀S. A day with the miss m = N·B − count adds N m B′ to the gradient and
// N (m Ḃ′ + N Ḃ B′) to the Hessian times v, and likewise for C.
//
// What this skips: the misfit itself, and every backward sweep, so nothing is saved.
#include <vector>

#include "newton.hpp"

// One SIMD lane for each unknown. A quantity that is no gradient is the same in all four.
using Lanes = double __attribute__((vector_size(4 * sizeof(double))));

constexpr Lanes E0{1, 0, 0, 0}, E1{0, 1, 0, 0}, E2{0, 0, 1, 0}, E3{0, 0, 0, 1};

struct State {
    Lanes s{}, i{}, b{}, c{};

    // Each step waits for the last, and f₀ comes latest, so it is added last.
    void move(Lanes f0, Lanes f1, Lanes f2, Lanes f3) {
        s -= f0;
        i = (i - f1) + f0;
        b = (b + f1) - f2;
        c = (c + f2) - f3;
    }
};

static Lanes in_all_lanes(double k) { return Lanes{k, k, k, k}; }

struct Outbreak {
    double pupils;
    std::vector<Vector<2>> counts;
    long steps_a_day;

    // The gradient, or the Hessian times v.
    template <bool second_order>
    Rates sweep(const Rates& x, const Rates& v = {}) const {
        Rates k, k_dot;
        for (int j = 0; j < 4; ++j) {
            k[j] = std::exp(x[j]) / steps_a_day;
            k_dot[j] = k[j] * v[j];
        }
        State y{in_all_lanes(1 - 1 / pupils), in_all_lanes(1 / pupils)}, prime, dot, dot_prime;
        Lanes total{};
        for (const auto& [in_bed, convalescent] : counts) {
            for (long left = steps_a_day; left > 0; --left) {
                const Lanes a = k[0] * y.i, b = k[0] * y.s;
                const Lanes f0 = b * y.i, f1 = k[1] * y.i, f2 = k[2] * y.b, f3 = k[3] * y.c;
                if constexpr (second_order) {
                    const Lanes a_dot = k_dot[0] * y.i + k[0] * dot.i, b_dot = k_dot[0] * y.s + k[0] * dot.s;
                    const Lanes d0 = (f0 * v[0] + a * dot.s) + b * dot.i, d1 = k[1] * dot.i + f1 * v[1];
                    const Lanes d2 = k[2] * dot.b + f2 * v[2], d3 = k[3] * dot.c + f3 * v[3];
                    dot_prime.move((a_dot * prime.s + b_dot * prime.i + d0 * E0) + (a * dot_prime.s + b * dot_prime.i),
                                   (k_dot[1] * prime.i + d1 * E1) + k[1] * dot_prime.i,
                                   (k_dot[2] * prime.b + d2 * E2) + k[2] * dot_prime.b,
                                   (k_dot[3] * prime.c + d3 * E3) + k[3] * dot_prime.c);
                    dot.move(d0, d1, d2, d3);
                }
                prime.move((f0 * E0 + a * prime.s) + b * prime.i, k[1] * prime.i + f1 * E1, k[2] * prime.b + f2 * E2,
                           k[3] * prime.c + f3 * E3);
                y.move(f0, f1, f2, f3);
            }
            const Lanes b_miss = pupils * y.b - in_bed, c_miss = pupils * y.c - convalescent;
            total += second_order
                         ? b_miss * dot_prime.b + c_miss * dot_prime.c + pupils * (dot.b * prime.b + dot.c * prime.c)
                         : b_miss * prime.b + c_miss * prime.c;
        }
        total *= pupils;
        return {total[0], total[1], total[2], total[3]};
    }
};

int main() {
    const long count = read_real();
    const Rates start = read_vector<4>();
    Outbreak outbreak{read_real(), std::vector<Vector<2>>(read_real()), 0};
    for (Vector<2>& day : outbreak.counts) day = read_vector<2>();
    outbreak.steps_a_day = read_real();
    const long newton_steps = read_real();
    time_solves(count, start, [&](const Rates& nudged) {
        return fit_rates([&](const Rates& x) { return outbreak.sweep<false>(x); },
                         [&](const Rates& x, const Rates& v) { return outbreak.sweep<true>(x, v); }, nudged,
                         newton_steps);
    });
}
