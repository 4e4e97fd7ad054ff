// phase-lock, as examples/lib/phase-lock.vlad has it, for a tool to differentiate.
#include "../cpp/descent.hpp"
#include "tool.hpp"

using Gains = Vector<4>;

int main(int argc, char** argv) {
    const Modes modes = read_modes(argc, argv);
    const long count = read_real();
    const Gains start = read_vector<4>();
    const Vector<4> guess = read_vector<4>();
    const double mains_frequency = read_real(), harmonic = read_real(), bias = read_real();
    const long samples = read_real();
    const double rate = read_real();
    const long steps = read_real();

    auto sample_error = inner(
        [](const auto& estimate, const auto& voltage) {
            const auto error = estimate[0] * sin(estimate[1]) + estimate[2] - voltage[0];
            return 0.5 * (error * error);
        },
        modes.inner, Vector<3>{guess[0], guess[1], guess[3]}, Vector<1>{bias});

    auto tracking_error = outer<4>(
        [&](const auto& log_gains, const auto&) {
            using Real = RealOf<decltype(log_gains)>;
            std::array<Real, 4> gains;
            for (int j = 0; j < 4; ++j) gains[j] = exp(log_gains[j]);
            const double turn_c = cos(mains_frequency), turn_s = sin(mains_frequency);
            Real amplitude = guess[0], phase = guess[1], frequency = guess[2], offset = guess[3], total = 0.0;
            double x = 1, wave = 0;
            for (long sample = 0; sample < samples; ++sample) {
                const Vector<1> voltage{wave + harmonic * wave * (3 - 4 * wave * wave) + bias};
                const auto slope = sample_error.gradient(std::array<Real, 3>{amplitude, phase, offset}, voltage);
                const Real miss = amplitude * sin(phase) - wave;
                total += miss * miss;
                amplitude = amplitude - gains[0] * slope[0];
                phase = phase + frequency - gains[1] * slope[1];
                frequency = frequency - gains[2] * slope[1];
                offset = offset - gains[3] * slope[2];
                const double next_x = turn_c * x - turn_s * wave;
                wave = turn_s * x + turn_c * wave;
                x = next_x;
            }
            return log(total / double(samples));
        },
        modes.outer);

    time_solves(count, start, [&](const Gains& nudged) {
        return descend_in_logs([&](const Gains& x) { return tracking_error.gradient(x); }, nudged, rate, steps);
    });
}
