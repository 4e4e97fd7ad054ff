// The tool of CppAD, used as its manual advises for speed.
//
// A function is recorded once, optimised, and then replayed, from one solve to the next too. It is recorded
// again only when a comparison comes out differently. Parameters are dynamic, so a new value needs no new
// tape. An inner derivative is written onto the outer tape by base2ad. Forward mode takes all its directions in
// one sweep. Build with NDEBUG.
#pragma once

#include <cppad/cppad.hpp>

using std::cos, std::exp, std::log, std::sin, std::sqrt;
using Recorded = CppAD::AD<double>;

// Without this, every sweep would go to the system's allocator.
inline const bool holds_memory = (CppAD::thread_alloc::hold_memory(true), true);

template <class To, class From, std::size_t N>
CppAD::vector<To> to_vector(const std::array<From, N>& items) {
    CppAD::vector<To> vector(N);
    for (std::size_t i = 0; i < N; ++i) vector[i] = items[i];
    return vector;
}

template <std::size_t N, class T>
std::array<T, N> to_array(const CppAD::vector<T>& vector) {
    std::array<T, N> items;
    for (std::size_t i = 0; i < N; ++i) items[i] = vector[i];
    return items;
}

template <class F, std::size_t N, std::size_t P>
void record(CppAD::ADFun<double>& tape, const F& f, const Vector<N>& x, const Vector<P>& p) {
    auto variables = to_vector<Recorded>(x), parameters = to_vector<Recorded>(p);
    CppAD::Independent(variables, parameters);
    const std::array<Recorded, 1> y{f(to_array<N>(variables), to_array<P>(parameters))};
    tape.Dependent(variables, to_vector<Recorded>(y));
    tape.optimize("no_conditional_skip");
}

template <class T, class Parameter, std::size_t N, std::size_t P>
T replay(CppAD::ADFun<T, double>& tape, const std::array<T, N>& x, const std::array<Parameter, P>& p) {
    if (P > 0) tape.new_dynamic(to_vector<T>(p));
    return tape.Forward(0, to_vector<T>(x))[0];
}

// The gradient at the point of the last replay.
template <std::size_t N, class T>
std::array<T, N> sweep(CppAD::ADFun<T, double>& tape, Mode mode) {
    if (mode == Mode::reverse) return to_array<N>(tape.Reverse(1, to_vector<T>(Vector<1>{1})));
    Vector<N * N> identity{};
    for (std::size_t i = 0; i < N; ++i) identity[i * N + i] = 1;
    return to_array<N>(N == 1 ? tape.Forward(1, to_vector<T>(identity)) : tape.Forward(1, N, to_vector<T>(identity)));
}

// Only one tape can be recording at a time, so this one is made in advance. Its function must not branch.
template <std::size_t N, std::size_t P, class F>
class Inner {
public:
    Inner(F f, Mode mode, const Vector<N>& x, const Vector<P>& p) : mode(mode) {
        record(plain, f, x, p);
        nested = plain.base2ad();
    }

    Vector<N> gradient(const Vector<N>& x, const Vector<P>& p) {
        replay(plain, x, p);
        return sweep<N>(plain, mode);
    }

    template <class Parameter>
    std::array<Recorded, N> gradient(const std::array<Recorded, N>& x, const std::array<Parameter, P>& p) {
        replay(nested, x, p);
        return sweep<N>(nested, mode);
    }

private:
    Mode mode;
    CppAD::ADFun<double> plain;
    CppAD::ADFun<Recorded, double> nested;
};

template <std::size_t N, std::size_t P, class F>
class Outer {
public:
    Outer(F f, Mode mode) : f(f), mode(mode) {}

    double value(const Vector<N>& x, const Vector<P>& p = {}) {
        if (tape.size_var() > 0) {
            const double y = replay(tape, x, p);
            if (tape.compare_change_number() == 0) return y;
        }
        record(tape, f, x, p);
        return replay(tape, x, p);
    }

    Vector<N> gradient(const Vector<N>& x, const Vector<P>& p = {}) {
        value(x, p);
        return sweep<N>(tape, mode);
    }

    // Reverse over forward on the one tape, which is CppAD's own way to a Hessian-vector product.
    Vector<N> hessian_times(const Vector<N>& x, const Vector<N>& v) {
        value(x);
        tape.Forward(1, to_vector<double>(v));
        const CppAD::vector<double> both_orders = tape.Reverse(2, to_vector<double>(Vector<1>{1}));
        Vector<N> product;
        for (std::size_t i = 0; i < N; ++i) product[i] = both_orders[2 * i + 1];
        return product;
    }

private:
    F f;
    Mode mode;
    CppAD::ADFun<double> tape;
};
