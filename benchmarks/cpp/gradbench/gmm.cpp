// gmm's gradient, derived by hand. It reads an `evaluate` message, and prints the output, and then the seconds of
// all runs but the first.
//
// With c = x − muⱼ, z = Qⱼ c, and p the softmax of a point's β over the components, each point adds
//     ∂alphaⱼ += pⱼ,   ∂Qⱼ −= pⱼ z cᵀ,   ∂muⱼ += Qⱼᵀ (pⱼ z),
// and the last product is taken once, after the sum. In every table the component is the last index, so that each
// inner loop vectorises without reordering a sum.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

using Reals = std::vector<double>;

// As in the message: a row for each component.
struct Parameters {
    Reals alpha, mu, q, l;
};

struct Data {
    int d, k, n;
    double m, gamma;
    Reals x;
};

// Eight components side by side.
constexpr int WIDTH = 8;
using Pack = double __attribute__((vector_size(WIDTH * sizeof(double))));

class Table {
public:
    Table(int rows, int components) : packs_((components + WIDTH - 1) / WIDTH), cells_(rows * packs_) {}
    int packs() const { return packs_; }
    Pack& pack(int row, int index) { return cells_[row * packs_ + index]; }
    double& at(int row, int component) { return reinterpret_cast<double*>(&pack(row, 0))[component]; }

private:
    int packs_;
    std::vector<Pack> cells_;
};

// Where an entry of Q is in its packed lower triangle, and in l.
int in_triangle(int row, int column) { return row * (row + 1) / 2 + column; }
int in_l(int d, int row, int column) { return column * (2 * d - column - 1) / 2 + row - column - 1; }

void softmax_in_place(double* values, int count) {
    const double greatest = *std::max_element(values, values + count);
    double total = 0;
    for (int j = 0; j < count; ++j) total += values[j] = std::exp(values[j] - greatest);
    const double scale = 1 / total;
    for (int j = 0; j < count; ++j) values[j] *= scale;
}

Parameters gradient(const Data& data, const Parameters& at) {
    const int d = data.d, k = data.k, below = d * (d - 1) / 2;
    Table Q(below + d, k), mu(d, k), offset(1, k);
    for (int j = 0; j < k; ++j) {
        offset.at(0, j) = at.alpha[j];
        for (int row = 0; row < d; ++row) {
            offset.at(0, j) += at.q[j * d + row];
            mu.at(row, j) = at.mu[j * d + row];
            Q.at(in_triangle(row, row), j) = std::exp(at.q[j * d + row]);
            for (int column = 0; column < row; ++column)
                Q.at(in_triangle(row, column), j) = at.l[j * below + in_l(d, row, column)];
        }
    }

    Table c(d, k), z(d, k), p(1, k), total_p(1, k), total_pz(d, k), total_pzc(below + d, k);
    for (int i = 0; i < data.n; ++i) {
        for (int g = 0; g < Q.packs(); ++g) {
            Pack norm{};
            for (int row = 0; row < d; ++row) {
                c.pack(row, g) = data.x[i * d + row] - mu.pack(row, g);
                Pack product{};
                for (int column = 0; column <= row; ++column)
                    product += Q.pack(in_triangle(row, column), g) * c.pack(column, g);
                z.pack(row, g) = product;
                norm += product * product;
            }
            p.pack(0, g) = offset.pack(0, g) - 0.5 * norm;
        }
        softmax_in_place(&p.at(0, 0), k);
        for (int g = 0; g < Q.packs(); ++g) {
            total_p.pack(0, g) += p.pack(0, g);
            for (int row = 0; row < d; ++row) {
                const Pack pz = p.pack(0, g) * z.pack(row, g);
                total_pz.pack(row, g) += pz;
                for (int column = 0; column <= row; ++column)
                    total_pzc.pack(in_triangle(row, column), g) += pz * c.pack(column, g);
            }
        }
    }

    Parameters slope{at.alpha, Reals(k * d), Reals(k * d), Reals(k * below)};
    softmax_in_place(slope.alpha.data(), k);
    for (int j = 0; j < k; ++j) {
        slope.alpha[j] = total_p.at(0, j) - data.n * slope.alpha[j];
        for (int row = 0; row < d; ++row) {
            for (int column = 0; column <= row; ++column) {
                const double entry = Q.at(in_triangle(row, column), j);
                const double by_entry = -total_pzc.at(in_triangle(row, column), j) - data.gamma * data.gamma * entry;
                slope.mu[j * d + column] += entry * total_pz.at(row, j);
                if (column < row) slope.l[j * below + in_l(d, row, column)] = by_entry;
                else slope.q[j * d + row] = by_entry * entry + total_p.at(0, j) + data.m;
            }
        }
    }
    return slope;
}

// The first numbers after a key, whatever brackets are around them.
Reals field(const std::string& message, const std::string& key, int count) {
    const std::size_t place = message.find('"' + key + '"');
    Reals reals;
    const char* next = place == std::string::npos ? "" : &message[place + key.size() + 2];
    while (static_cast<int>(reals.size()) < count) {
        next += std::strspn(next, ": [],");
        char* end;
        reals.push_back(std::strtod(next, &end));
        if (end == next) {
            std::fprintf(stderr, "error: expected %d reals in the field %s\n", count, key.c_str());
            std::exit(1);
        }
        next = end;
    }
    return reals;
}

void print_list(const double* reals, int count) {
    std::printf("[");
    for (int i = 0; i < count; ++i) std::printf("%s%.17g", i ? "," : "", reals[i]);
    std::printf("]");
}

void print_matrix(const char* key, const Reals& reals, int rows) {
    const int columns = reals.size() / rows;
    std::printf(",\"%s\":[", key);
    for (int row = 0; row < rows; ++row) {
        if (row) std::printf(",");
        print_list(reals.data() + row * columns, columns);
    }
    std::printf("]");
}

int main() {
    std::string message;
    std::getline(std::cin, message);
    const auto real = [&](const char* key) { return field(message, key, 1)[0]; };
    const int d = real("d"), k = real("k"), n = real("n");
    const Data data{d, k, n, real("m"), real("gamma"), field(message, "x", n * d)};
    const Parameters at{field(message, "alpha", k), field(message, "mu", k * d), field(message, "q", k * d),
                        field(message, "l", k * d * (d - 1) / 2)};
    const long count = real("min_runs");

    Parameters slope = gradient(data, at);
    const auto began = std::chrono::steady_clock::now();
    for (long run = 1; run < count; ++run) {
        slope = gradient(data, at);
        // The compiler must take every run's input as new and its output as used.
        asm volatile("" : : "r"(&data), "r"(&at), "r"(&slope) : "memory");
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began;

    std::printf("{\"alpha\":");
    print_list(slope.alpha.data(), k);
    print_matrix("mu", slope.mu, k);
    print_matrix("q", slope.q, k);
    print_matrix("l", slope.l, k);
    std::printf("}\n%.9f\n", elapsed.count());
}
