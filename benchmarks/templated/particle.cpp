// particle, as examples/lib/particle.vlad has it, for a tool to differentiate.
#include "../cpp/optimiser.hpp"
#include "tool.hpp"

template <class Real>
Real inverse_length(const Real& dx, const Real& dy) {
    return 1.0 / sqrt(dx * dx + dy * dy);
}

int main(int argc, char** argv) {
    const Modes modes = read_modes(argc, argv);
    const long count = read_real();
    const Vector<1> start = read_vector<1>();
    const Vector<2> movable = read_vector<2>(), fixed = read_vector<2>();
    const Vector<2> position = read_vector<2>(), velocity = read_vector<2>();
    const double dt = read_real();
    const Optimiser optimiser{read_real(), read_real()};

    auto potential = inner(
        [=](const auto& x, const auto& height) {
            return inverse_length(x[0] - movable[0], x[1] - height[0]) +
                   inverse_length(x[0] - fixed[0], x[1] - fixed[1]);
        },
        modes.inner, position, Vector<1>{movable[1]});

    auto squared_miss = outer<1>(
        [&](const auto& w, const auto&) {
            using Real = RealOf<decltype(w)>;
            const std::array<Real, 1> height{movable[1] - w[0]};
            std::array<Real, 2> x{position[0], position[1]}, v{velocity[0], velocity[1]};
            for (;;) {
                const std::array<Real, 2> next{x[0] + dt * v[0], x[1] + dt * v[1]};
                if (!(next[1] > 0.0)) break;
                const auto slope = potential.gradient(x, height);
                v = {v[0] - dt * slope[0], v[1] - dt * slope[1]};
                x = next;
            }
            const Real miss = x[0] - x[1] / v[1] * v[0];
            return miss * miss;
        },
        modes.outer);

    time_solves(count, start, [&](const Vector<1>& nudged) {
        return optimiser.argmin([&](const Vector<1>& w) { return squared_miss.value(w); },
                                [&](const Vector<1>& w) { return squared_miss.gradient(w); }, nudged);
    });
}
