// epidemic, with its derivatives worked out by hand.
//
// The state is y = (S, I, B, C) and the rates per step are k. A step moves the flows k₀SI, k₁I, k₂B and k₃C,
// each from one compartment to the next. Let λ be the sensitivity of the state after a step, and
// δ = (λ₁ − λ₀, λ₂ − λ₁, λ₃ − λ₂, −λ₃) that of the flows. Going back over the step,
//
//     k̄ += (δ₀SI, δ₁I, δ₂B, δ₃C)    and    λ += (k₀δ₀I, k₀δ₀S + k₁δ₁, k₂δ₂, k₃δ₃).
//
// Each day's count adds N (N·B − count) to λ₂, and likewise for C. As k = exp(x)/steps, the gradient is k k̄.
//
// A Hessian is symmetric, so its product with v is the tangent of all this in the direction k̇ = k v. That is
// the second-order adjoint method: one sweep forward and one back, with the product rule in every product.
//
// What this skips: the misfit itself, and two of the four sweeps of reverse over reverse. Only the state is
// saved, in a buffer that is allocated once. In a product, the four compartments share each instruction.
#include <vector>

#include "newton.hpp"

// One SIMD lane for each compartment, or for the flow out of it.
using Lanes = double __attribute__((vector_size(4 * sizeof(double))));

static Lanes to_lanes(const Rates& r) { return Lanes{r[0], r[1], r[2], r[3]}; }
static Rates to_rates(Lanes l) { return {l[0], l[1], l[2], l[3]}; }

// The sensitivity of each flow, from those of the compartments that it joins.
static Lanes across_flows(Lanes l) { return Lanes{l[1], l[2], l[3], 0} - l; }

class Outbreak {
public:
    Outbreak() : pupils(read_real()), counts(read_real()) {
        for (Vector<2>& count : counts) count = read_vector<2>();
        steps_a_day = read_real();
        saved.resize(2 * (counts.size() * steps_a_day + 1));
    }

    Rates gradient(const Rates& x) {
        const Lanes k = rates_per_step(x);
        Lanes* y = saved.data();
        double s = 1 - 1 / pupils, i = 1 / pupils, b = 0, c = 0;
        for (long left = counts.size() * steps_a_day; left > 0; --left) {
            *y++ = Lanes{s, i, b, c};
            const double infected = k[0] * s * i, sickened = k[1] * i, risen = k[2] * b;
            s -= infected;
            i = (i - sickened) + infected;
            b += sickened - risen;
            c += risen - k[3] * c;
        }
        *y = Lanes{s, i, b, c};

        Lanes k_bar{};
        double l0 = 0, l1 = 0, l2 = 0, l3 = 0;
        for (auto count = counts.rbegin(); count != counts.rend(); ++count) {
            l2 += pupils * (pupils * (*y)[2] - (*count)[0]);
            l3 += pupils * (pupils * (*y)[3] - (*count)[1]);
            for (long left = steps_a_day; left > 0; --left) {
                const Lanes at = *--y;
                const double d0 = l1 - l0, d1 = l2 - l1, d2 = l3 - l2, d3 = -l3;
                k_bar += Lanes{d0 * at[1], d1, d2, d3} * at;
                l0 += d0 * (k[0] * at[1]);
                l1 += d0 * (k[0] * at[0]) + d1 * k[1];
                l2 += d2 * k[2];
                l3 += d3 * k[3];
            }
        }
        return to_rates(k * k_bar);
    }

    Rates hessian_times(const Rates& x, const Rates& v) {
        const Lanes k = rates_per_step(x), k_dot = k * to_lanes(v);
        Lanes* top = saved.data();
        Lanes y{1 - 1 / pupils, 1 / pupils, 0, 0}, y_dot{};
        for (long left = counts.size() * steps_a_day; left > 0; --left) {
            *top++ = y;
            *top++ = y_dot;
            const Lanes partner{y[1], 1, 1, 1}, partner_dot{y_dot[1], 0, 0, 0};
            const Lanes ky = k * y, flow = ky * partner;
            const Lanes flow_dot = k * y_dot * partner + (k_dot * y * partner + ky * partner_dot);
            y = (y - flow) + Lanes{0, flow[0], flow[1], flow[2]};
            y_dot = (y_dot - flow_dot) + Lanes{0, flow_dot[0], flow_dot[1], flow_dot[2]};
        }

        Lanes l{}, l_dot{}, k_bar{}, k_bar_dot{};
        for (auto count = counts.rbegin(); count != counts.rend(); ++count) {
            const Lanes observed{0, 0, pupils, pupils};
            l += observed * (pupils * y - Lanes{0, 0, (*count)[0], (*count)[1]});
            l_dot += observed * (pupils * y_dot);
            for (long left = steps_a_day; left > 0; --left) {
                y_dot = *--top;
                y = *--top;
                const Lanes d = across_flows(l), d_dot = across_flows(l_dot);
                const Lanes partner{y[1], 1, 1, 1}, partner_dot{y_dot[1], 0, 0, 0};
                const Lanes source = y * partner, source_dot = y_dot * partner + y * partner_dot;
                k_bar += d * source;
                k_bar_dot += d_dot * source + d * source_dot;
                const Lanes own = k * partner, own_dot = k_dot * partner + k * partner_dot;
                const double cross = k[0] * y[0], cross_dot = k_dot[0] * y[0] + k[0] * y_dot[0];
                l += d * own + Lanes{0, d[0] * cross, 0, 0};
                l_dot += (d_dot * own + d * own_dot) + Lanes{0, d_dot[0] * cross + d[0] * cross_dot, 0, 0};
            }
        }
        return to_rates(k_dot * k_bar + k * k_bar_dot);
    }

private:
    Lanes rates_per_step(const Rates& x) const {
        return Lanes{std::exp(x[0]), std::exp(x[1]), std::exp(x[2]), std::exp(x[3])} / double(steps_a_day);
    }

    double pupils;
    std::vector<Vector<2>> counts;
    long steps_a_day;
    std::vector<Lanes> saved;
};

int main() {
    const long count = read_real();
    const Rates start = read_vector<4>();
    Outbreak outbreak;
    const long newton_steps = read_real();
    time_solves(count, start, [&](const Rates& nudged) {
        return fit_rates([&](const Rates& x) { return outbreak.gradient(x); },
                         [&](const Rates& x, const Rates& v) { return outbreak.hessian_times(x, v); }, nudged,
                         newton_steps);
    });
}
