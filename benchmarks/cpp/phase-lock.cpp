// phase-lock, with its derivatives worked out by hand.
//
// The estimates are the amplitude A, the phase φ, the frequency ω and the offset d. With s = sin φ, c = cos φ
// and the error e = As + d − voltage, the inner gradient is g = (es, eAc, e) for (A, φ, d).
//
// There are four gains μ, so the gradient of each quantity with respect to log μ (written with a prime) fits in
// one SIMD register and is carried forward beside it:
//
//     (As)′ = sA′ + Acφ′,    e′ = (As)′ + d′,    g′ = (se′ + ecφ′, Ace′ + ecA′ − eAsφ′, e′).
//
// A move μⱼg has the gradient μⱼg′, plus μⱼg itself in lane j. With m the miss of the fundamental, the objective
// is the logarithm of Σm²/samples, and the hypergradient is 2 Σ m (As)′ / Σm².
//
// What this skips: the objective itself, and the backward sweep, so nothing is saved. A sample costs one call of
// sincos, and the gradients are worked out while the next call waits for its argument.
#include <cmath>

#include "descent.hpp"

using Gains = Vector<4>;

// One SIMD lane for each gain.
using Lanes = double __attribute__((vector_size(4 * sizeof(double))));

struct Loop {
    Vector<4> guess;
    double mains_frequency, harmonic, bias;
    long samples;

    Gains hypergradient(const Gains& log_gains) const {
        Gains mu;
        Lanes mu_prime[4]{};
        for (int j = 0; j < 4; ++j) mu_prime[j][j] = mu[j] = std::exp(log_gains[j]);
        const double turn_c = std::cos(mains_frequency), turn_s = std::sin(mains_frequency);
        auto [amplitude, phase, frequency, offset] = guess;
        double x = 1, wave = 0, total = 0;
        Lanes amplitude_prime{}, phase_prime{}, frequency_prime{}, offset_prime{}, slope{};
        for (long left = samples; left > 0; --left) {
            const double voltage = wave + harmonic * wave * (3 - 4 * wave * wave) + bias;
            const double s = std::sin(phase), c = std::cos(phase), as = amplitude * s, ac = amplitude * c;
            const double e = as + (offset - voltage), miss = as - wave, g0 = e * s, g1 = e * ac;
            phase = (phase + frequency) - e * (mu[1] * amplitude * c);
            amplitude -= mu[0] * g0;
            frequency -= mu[2] * g1;
            offset -= mu[3] * e;
            total += miss * miss;

            const Lanes as_prime = s * amplitude_prime + ac * phase_prime, e_prime = as_prime + offset_prime;
            const Lanes g0_prime = s * e_prime + (e * c) * phase_prime;
            const Lanes g1_prime = ac * e_prime + ((e * c) * amplitude_prime - (e * as) * phase_prime);
            phase_prime += frequency_prime - (mu[1] * g1_prime + g1 * mu_prime[1]);
            amplitude_prime -= mu[0] * g0_prime + g0 * mu_prime[0];
            frequency_prime -= mu[2] * g1_prime + g1 * mu_prime[2];
            offset_prime -= mu[3] * e_prime + e * mu_prime[3];
            slope += miss * as_prime;

            const double next_x = turn_c * x - turn_s * wave;
            wave = turn_s * x + turn_c * wave;
            x = next_x;
        }
        slope *= 2 / total;
        return {slope[0], slope[1], slope[2], slope[3]};
    }
};

int main() {
    const long count = read_real();
    const Gains start = read_vector<4>();
    const Loop loop{read_vector<4>(), read_real(), read_real(), read_real(), long(read_real())};
    const double rate = read_real();
    const long steps = read_real();
    time_solves(count, start, [&](const Gains& nudged) {
        return descend_in_logs([&](const Gains& x) { return loop.hypergradient(x); }, nudged, rate, steps);
    });
}
