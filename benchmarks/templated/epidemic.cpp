// epidemic, as examples/lib/epidemic.vlad has it, for a tool to differentiate.
#include <vector>

#include "../cpp/newton.hpp"
#include "tool.hpp"

int main(int argc, char** argv) {
    const Modes modes = read_modes(argc, argv);
    const long count = read_real();
    const Rates start = read_vector<4>();
    const double pupils = read_real();
    std::vector<Vector<2>> counts(read_real());
    for (Vector<2>& day : counts) day = read_vector<2>();
    const long steps_a_day = read_real(), newton_steps = read_real();

    auto misfit = outer<4>(
        [&](const auto& log_rates, const auto&) {
            using Real = RealOf<decltype(log_rates)>;
            std::array<Real, 4> k;
            for (int j = 0; j < 4; ++j) k[j] = exp(log_rates[j]) / double(steps_a_day);
            Real s = 1 - 1 / pupils, i = 1 / pupils, b = 0.0, c = 0.0, total = 0.0;
            for (const auto& [in_bed, convalescent] : counts) {
                for (long step = 0; step < steps_a_day; ++step) {
                    const Real infected = k[0] * s * i, sickened = k[1] * i, risen = k[2] * b;
                    s = s - infected;
                    i += infected - sickened;
                    b += sickened - risen;
                    c += risen - k[3] * c;
                }
                const Real b_miss = pupils * b - in_bed, c_miss = pupils * c - convalescent;
                total += b_miss * b_miss + c_miss * c_miss;
            }
            return 0.5 * total;
        },
        modes.outer);

    time_solves(count, start, [&](const Rates& nudged) {
        return fit_rates([&](const Rates& x) { return misfit.gradient(x); },
                         [&](const Rates& x, const Rates& v) { return misfit.hessian_times(x, v); }, nudged,
                         newton_steps);
    });
}
