// backprop, with its derivatives worked out by hand.
//
// For a sample (x, t), the hidden units give hⱼ = σ(bⱼ + wⱼ·x) and the output unit gives y = σ(b + w·h). The
// error is ½(y − t)², and σ′ = σ(1 − σ). So the sensitivities of the sums inside the σs are
//
//     δ = (y − t) y (1 − y)    and    δⱼ = δ wⱼ hⱼ (1 − hⱼ).
//
// A unit's bias gets its δ and each weight gets δ times its input, summed over the samples.
//
// What this skips: a step never computes the error, and σ′ needs no second division. The shape of the
// network is fixed in the source. All the samples pass through a layer together, so that their calls of exp
// overlap and the rest is done in SIMD lanes, one for each sample.
#include <cmath>

#include "harness.hpp"

constexpr int SAMPLES = 4;
using Batch = double __attribute__((vector_size(SAMPLES * sizeof(double))));

// Three units, each a bias and two weights: the two hidden ones, then the output.
using Network = Vector<9>;
constexpr int FIRST = 0, SECOND = 3, OUTPUT = 6;

struct Samples {
    Batch x1, x2, target;
};

struct Activations {
    Batch h1, h2, y;
};

static double total(Batch b) { return (b[0] + b[1]) + (b[2] + b[3]); }

static Batch run_unit(const double* unit, Batch a, Batch b) {
    const Batch z = -(unit[0] + unit[1] * a + unit[2] * b);
    return 1 / (Batch{std::exp(z[0]), std::exp(z[1]), std::exp(z[2]), std::exp(z[3])} + 1);
}

static Activations run_network(const Network& network, const Samples& samples) {
    const Batch h1 = run_unit(&network[FIRST], samples.x1, samples.x2);
    const Batch h2 = run_unit(&network[SECOND], samples.x1, samples.x2);
    return {h1, h2, run_unit(&network[OUTPUT], h1, h2)};
}

static void improve_unit(double* unit, Batch scaled_delta, Batch a, Batch b) {
    unit[0] -= total(scaled_delta);
    unit[1] -= total(scaled_delta * a);
    unit[2] -= total(scaled_delta * b);
}

static double train(Network network, const Samples& samples, double rate, long steps) {
    for (long step = 0; step < steps; ++step) {
        const auto [h1, h2, y] = run_network(network, samples);
        const Batch scaled_delta = ((y - samples.target) * (1 - y)) * (rate * y);
        improve_unit(&network[FIRST], scaled_delta * (network[OUTPUT + 1] * h1 * (1 - h1)), samples.x1, samples.x2);
        improve_unit(&network[SECOND], scaled_delta * (network[OUTPUT + 2] * h2 * (1 - h2)), samples.x1, samples.x2);
        improve_unit(&network[OUTPUT], scaled_delta, h1, h2);
    }
    const Batch miss = run_network(network, samples).y - samples.target;
    return 0.5 * total(miss * miss);
}

int main() {
    const long count = read_real();
    const Network start = read_vector<9>();
    Samples samples{};
    for (int i = 0; i < SAMPLES; ++i) {
        samples.x1[i] = read_real();
        samples.x2[i] = read_real();
        samples.target[i] = read_real();
    }
    const double rate = read_real();
    const long steps = read_real();
    time_solves(count, start, [&](const Network& nudged) { return Vector<1>{train(nudged, samples, rate, steps)}; });
}
