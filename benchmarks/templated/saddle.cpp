// saddle, as examples/lib/saddle.vlad has it, for a tool to differentiate.
//
// The start of the inner search is a parameter of the outer function, so every call runs that search, and a
// tape does not keep its result as a constant.
#include "../cpp/optimiser.hpp"
#include "tool.hpp"

using Point = Vector<2>;

int main(int argc, char** argv) {
    const Modes modes = read_modes(argc, argv);
    const long count = read_real();
    const Point start = read_vector<2>();
    const Optimiser optimiser{read_real(), read_real()};

    const auto loss = [](const auto& v, const auto& u) { return magnitude_squared(v) - magnitude_squared(u); };
    auto opponent = inner(loss, modes.inner, start, start);
    const auto reply = [&](const auto& u, const auto& from) {
        using Reals = std::decay_t<decltype(u)>;
        return optimiser.argmin([&](const Reals& v) { return loss(v, u); },
                                [&](const Reals& v) { return opponent.gradient(v, u); }, Reals{from[0], from[1]});
    };
    auto payoff = outer<2, 2>([&](const auto& u, const auto& from) { return -loss(reply(u, from), u); }, modes.outer);

    time_solves(count, start, [&](const Point& nudged) {
        const Point u = optimiser.argmin([&](const Point& p) { return payoff.value(p, nudged); },
                                         [&](const Point& p) { return payoff.gradient(p, nudged); }, nudged);
        const Point v = reply(u, nudged);
        return Vector<4>{u[0], u[1], v[0], v[1]};
    });
}
