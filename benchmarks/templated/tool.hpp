// The programs in this folder are written for any type of real, and a tool takes their derivatives: CppAD if
// USE_CPPAD is defined, and dual numbers if not. A program's argument is its mode, such as FR.
//
// Both tools wrap a function f(x, p) of two arrays, and differentiate it with respect to x.
//
//     outer(f, mode)          has value(x, p), gradient(x, p) and hessian_times(x, v), all on doubles
//     inner(f, mode, x, p)    has gradient(x, p), which the f of an outer may call; x and p are any valid point
#pragma once

#include <cstring>

#include "../cpp/harness.hpp"

enum class Mode { forward, reverse };

struct Modes {
    Mode outer, inner;
};

inline Modes read_modes(int argc, char** argv) {
    if (argc != 2 || !*argv[1] || argv[1][std::strspn(argv[1], "FR")]) {
        std::fputs("error: expected a mode, such as R or FR, as the argument\n", stderr);
        std::exit(2);
    }
    const auto mode = [](char letter) { return letter == 'F' ? Mode::forward : Mode::reverse; };
    return {mode(argv[1][0]), mode(argv[1][1])};
}

// The type of the reals in an array.
template <class Array>
using RealOf = typename std::decay_t<Array>::value_type;

#ifdef USE_CPPAD
#include "tapes.hpp"
#else
#include "duals.hpp"
#endif

template <std::size_t N, std::size_t P = 0, class F>
Outer<N, P, F> outer(F f, Mode mode) {
    return {f, mode};
}

template <std::size_t N, std::size_t P, class F>
Inner<N, P, F> inner(F f, Mode mode, const Vector<N>& x, const Vector<P>& p) {
    return {f, mode, x, p};
}
