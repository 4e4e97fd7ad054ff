// phase-lock, with its derivatives worked out by hand.
//
// The estimates are the amplitude A, the phase φ, the frequency ω and the offset d. With s = sin φ, c = cos φ
// and the error e = As + d − voltage, the inner gradient is g = (es, eAc, e) for (A, φ, d).
//
// Bars are the sensitivities of the estimates after a sample, and μ the gains. Then ḡ₀ = −μ₀Ā,
// ḡ₁ = −μ₁φ̄ − μ₂ω̄, ḡ₂ = −μ₃d̄ and ē = ḡ₀s + ḡ₁Ac + ḡ₂. With m the miss of the fundamental, ȳ = ē + 2m, and
//
//     Ā += ȳs + ḡ₁ec,    φ̄ += ȳAc + ḡ₀ec − ḡ₁eAs,    ω̄ += φ̄,    d̄ += ē.
//
// A gain's sensitivity is minus the sum of its estimate's bar times its part of g. The objective is the
// logarithm of Σm²/samples and the unknowns are log μ, so the hypergradient is μ μ̄ / Σm².
//
// What this skips: the objective itself. A sample costs one call of sincos, and the backward sweep none. Five
// reals are saved for each sample, in a buffer that is allocated once.
#include <cmath>
#include <vector>

#include "descent.hpp"

using Gains = Vector<4>;

struct Saved {
    double amplitude, s, c, error, miss;
};

struct Loop {
    Vector<4> guess;
    double mains_frequency, harmonic, bias;
    std::vector<Saved> samples;

    Gains hypergradient(const Gains& log_gains) {
        Gains mu;
        for (int i = 0; i < 4; ++i) mu[i] = std::exp(log_gains[i]);
        const double turn_c = std::cos(mains_frequency), turn_s = std::sin(mains_frequency);
        auto [amplitude, phase, frequency, offset] = guess;
        double x = 1, wave = 0, total = 0;
        for (Saved& saved : samples) {
            const double voltage = wave + harmonic * wave * (3 - 4 * wave * wave) + bias;
            const double s = std::sin(phase), c = std::cos(phase);
            const double error = amplitude * s + (offset - voltage), miss = amplitude * s - wave;
            saved = {amplitude, s, c, error, miss};
            total += miss * miss;
            phase = (phase + frequency) - error * (mu[1] * amplitude * c);
            frequency -= error * (mu[2] * amplitude * c);
            amplitude -= error * (mu[0] * s);
            offset -= error * mu[3];
            const double next_x = turn_c * x - turn_s * wave;
            wave = turn_s * x + turn_c * wave;
            x = next_x;
        }

        double amplitude_bar = 0, phase_bar = 0, frequency_bar = 0, offset_bar = 0;
        Gains slope{};
        for (auto at = samples.rbegin(); at != samples.rend(); ++at) {
            const auto [a, s, c, e, miss] = *at;
            slope[0] -= amplitude_bar * (e * s);
            slope[1] -= phase_bar * (e * (a * c));
            slope[2] -= frequency_bar * (e * (a * c));
            slope[3] -= offset_bar * e;
            const double g0 = -mu[0] * amplitude_bar, g1 = -mu[1] * phase_bar - mu[2] * frequency_bar;
            const double e_bar = (g0 * s - mu[3] * offset_bar) + g1 * (a * c), y_bar = e_bar + 2 * miss;
            frequency_bar += phase_bar;
            amplitude_bar = (amplitude_bar + g1 * (e * c)) + y_bar * s;
            phase_bar = (phase_bar + (g0 * (e * c) - g1 * (e * a * s))) + y_bar * (a * c);
            offset_bar += e_bar;
        }
        for (int i = 0; i < 4; ++i) slope[i] *= mu[i] / total;
        return slope;
    }
};

int main() {
    const long count = read_real();
    const Gains start = read_vector<4>();
    Loop loop{read_vector<4>(), read_real(), read_real(), read_real(), std::vector<Saved>(read_real())};
    const double rate = read_real();
    const long steps = read_real();
    time_solves(count, start, [&](const Gains& nudged) {
        return descend_in_logs([&](const Gains& x) { return loop.hypergradient(x); }, nudged, rate, steps);
    });
}
