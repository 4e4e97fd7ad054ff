// The tool of dual numbers: forward mode only, whatever mode is asked for.
//
// A dual carries all N tangents of a gradient at once, so the primal is computed once. Nesting the type nests
// the derivative. An operand from an outer level is a constant, and no zero tangents are made for it.
#pragma once

#include <cmath>
#include <type_traits>

using std::cos, std::exp, std::log, std::sin, std::sqrt;

template <class T, std::size_t N>
struct Dual;

template <class T>
constexpr int depth = 0;
template <class T, std::size_t N>
constexpr int depth<Dual<T, N>> = depth<T> + 1;

template <class T, std::size_t N>
struct Dual {
    T primal;
    std::array<T, N> tangents;

    template <class K>
    using Constant = std::enable_if_t<(depth<K> <= depth<T>), int>;

    Dual() = default;
    template <class K, Constant<K> = 0>
    Dual(const K& k) : primal(k), tangents{} {}

    template <class Tangent>
    static Dual of(const T& primal, Tangent tangent) {
        Dual y;
        y.primal = primal;
        for (std::size_t i = 0; i < N; ++i) y.tangents[i] = tangent(i);
        return y;
    }
    Dual chain(const T& y, const T& slope) const {
        return of(y, [&](auto i) { return slope * tangents[i]; });
    }
    Dual shifted_to(const T& y) const {
        return of(y, [&](auto i) { return tangents[i]; });
    }

    friend Dual operator-(const Dual& a) {
        return of(-a.primal, [&](auto i) { return -a.tangents[i]; });
    }
    friend Dual operator+(const Dual& a, const Dual& b) {
        return of(a.primal + b.primal, [&](auto i) { return a.tangents[i] + b.tangents[i]; });
    }
    friend Dual operator-(const Dual& a, const Dual& b) {
        return of(a.primal - b.primal, [&](auto i) { return a.tangents[i] - b.tangents[i]; });
    }
    friend Dual operator*(const Dual& a, const Dual& b) {
        return of(a.primal * b.primal, [&](auto i) { return a.tangents[i] * b.primal + a.primal * b.tangents[i]; });
    }
    friend Dual operator/(const Dual& a, const Dual& b) {
        const T inverse = 1.0 / b.primal, y = a.primal * inverse;
        return of(y, [&](auto i) { return (a.tangents[i] - y * b.tangents[i]) * inverse; });
    }
    Dual& operator+=(const Dual& b) { return *this = *this + b; }

    template <class K, Constant<K> = 0>
    friend Dual operator+(const Dual& a, const K& k) { return a.shifted_to(a.primal + k); }
    template <class K, Constant<K> = 0>
    friend Dual operator+(const K& k, const Dual& a) { return a + k; }
    template <class K, Constant<K> = 0>
    friend Dual operator-(const Dual& a, const K& k) { return a.shifted_to(a.primal - k); }
    template <class K, Constant<K> = 0>
    friend Dual operator-(const K& k, const Dual& a) { return -a + k; }
    template <class K, Constant<K> = 0>
    friend Dual operator*(const Dual& a, const K& k) {
        return of(a.primal * k, [&](auto i) { return a.tangents[i] * k; });
    }
    template <class K, Constant<K> = 0>
    friend Dual operator*(const K& k, const Dual& a) { return a * k; }
    template <class K, Constant<K> = 0>
    friend Dual operator/(const Dual& a, const K& k) { return a * (1.0 / k); }
    template <class K, Constant<K> = 0>
    friend Dual operator/(const K& k, const Dual& a) {
        const T inverse = 1.0 / a.primal, y = k * inverse;
        return a.chain(y, -y * inverse);
    }

    friend bool operator<(const Dual& a, const Dual& b) { return a.primal < b.primal; }
    friend bool operator>(const Dual& a, double k) { return a.primal > k; }
    friend bool operator<=(const Dual& a, double k) { return a.primal <= k; }

    friend Dual sqrt(const Dual& a) {
        const T y = sqrt(a.primal);
        return a.chain(y, 0.5 / y);
    }
    friend Dual exp(const Dual& a) {
        const T y = exp(a.primal);
        return a.chain(y, y);
    }
    friend Dual log(const Dual& a) { return a.chain(log(a.primal), 1.0 / a.primal); }
    friend Dual sin(const Dual& a) { return a.chain(sin(a.primal), cos(a.primal)); }
    friend Dual cos(const Dual& a) { return a.chain(cos(a.primal), -sin(a.primal)); }
};

// Flattened, so that duals stay in registers and what nothing reads is dropped.
template <class F, class T, std::size_t N, class Parameters>
[[gnu::flatten]] std::array<T, N> forward_gradient(const F& f, const std::array<T, N>& x, const Parameters& p) {
    std::array<Dual<T, N>, N> seeded;
    for (std::size_t j = 0; j < N; ++j) seeded[j] = Dual<T, N>::of(x[j], [&](auto i) { return T(i == j ? 1.0 : 0.0); });
    return f(seeded, p).tangents;
}

template <std::size_t N, std::size_t P, class F>
struct Inner {
    F f;

    Inner(F f, Mode, const Vector<N>&, const Vector<P>&) : f(f) {}

    template <class T, class Parameters>
    std::array<T, N> gradient(const std::array<T, N>& x, const Parameters& p) const {
        return forward_gradient(f, x, p);
    }
};

template <std::size_t N, std::size_t P, class F>
struct Outer {
    F f;

    Outer(F f, Mode) : f(f) {}

    [[gnu::flatten]] double value(const Vector<N>& x, const Vector<P>& p = {}) const { return f(x, p); }
    Vector<N> gradient(const Vector<N>& x, const Vector<P>& p = {}) const { return forward_gradient(f, x, p); }

    // The gradient of the slope along v, which puts the N tangents side by side in memory.
    Vector<N> hessian_times(const Vector<N>& x, const Vector<N>& v) const {
        const auto slope_along_v = [&](const auto& at, const Vector<P>& p) {
            using T = RealOf<decltype(at)>;
            std::array<Dual<T, 1>, N> seeded;
            for (std::size_t j = 0; j < N; ++j) seeded[j] = Dual<T, 1>::of(at[j], [&](auto) { return T(v[j]); });
            return f(seeded, p).tangents[0];
        };
        return forward_gradient(slope_along_v, x, Vector<P>{});
    }
};
