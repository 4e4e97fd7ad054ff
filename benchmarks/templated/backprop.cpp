// backprop, for a tool to differentiate. The shape of the network is fixed in the source.
#include "../cpp/descent.hpp"
#include "tool.hpp"

using Network = Vector<9>;

template <class Real, class Input>
Real run_unit(const Real* unit, const Input& a, const Input& b) {
    return 1.0 / (exp(-(unit[0] + unit[1] * a + unit[2] * b)) + 1.0);
}

int main(int argc, char** argv) {
    const Modes modes = read_modes(argc, argv);
    const long count = read_real();
    const Network start = read_vector<9>();
    std::array<Vector<3>, 4> samples;
    for (Vector<3>& sample : samples) sample = read_vector<3>();
    const double rate = read_real();
    const long steps = read_real();

    auto error = outer<9>(
        [&](const auto& w, const auto&) {
            RealOf<decltype(w)> total = 0.0;
#pragma GCC unroll 4
            for (const auto& [a, b, target] : samples) {
                const auto miss = run_unit(&w[6], run_unit(&w[0], a, b), run_unit(&w[3], a, b)) - target;
                total += miss * miss;
            }
            return 0.5 * total;
        },
        modes.outer);

    time_solves(count, start, [&](const Network& nudged) {
        return Vector<1>{error.value(descend([&](const Network& w) { return error.gradient(w); }, nudged, rate, steps))};
    });
}
