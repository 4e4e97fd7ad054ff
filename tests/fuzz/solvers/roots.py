"""Problems for newton, root-between, implicit-root and fixed-point.

Each is posed in a pure number u, and the solver sees x = origin + x-unit·u, and a residual in f-unit.
"""

import math

import mpmath
import numpy as np

from .problem import Draw, Problem, log_uniform, offset, sign, unit

# Rising curves of u and a shape p in (0.1, 0.95), each with a range of u for roots and starts.
CURVES = [
    ("(exp u)", lambda u, p: mpmath.exp(u), -3, 3),
    ("(+ (* u u u) (* p u))", lambda u, p: u**3 + p * u, -4, 4),
    ("(atan u)", lambda u, p: mpmath.atan(u), -8, 8),
    ("(- u (* p (sin u)))", lambda u, p: u - p * mpmath.sin(u), -7, 7),
    ("(* u (exp u))", lambda u, p: u * mpmath.exp(u), -0.7, 4),
    ("(log u)", lambda u, p: mpmath.log(u), 0.05, 30),
    ("(tanh u)", lambda u, p: mpmath.tanh(u), -2.5, 2.5),
    ("(expt u (* 12 p))", lambda u, p: u ** (12 * p), 0.4, 3),
    ("(/ u (+ p u))", lambda u, p: u / (p + u), 0.01, 1),
    ("(- (+ (sinh u) 1e4) 1e4)", lambda u, p: mpmath.sinh(u), -3, 3),
    ("(if (< u p) (exp u) (+ (exp p) (* 9 (- u p))))", lambda u, p: mpmath.exp(min(u, p)) + 9 * max(0, u - p), -2, 3),
    ("(+ (sinh u) (* p (floor u)))", lambda u, p: mpmath.sinh(u) + p * mpmath.floor(u), -3, 3),
]
# Curves of u that are never 0: two that change sign at a jump and two at a pole, and then those that keep their sign.
ZEROLESS = [
    "(+ u (if (< u 0) (- p) p))",
    "(* (+ p (* u u)) (if (< u 0) -1 3))",
    "(/ p u)",
    "(/ (cosh u) (cbrt u))",
    "(+ (* u u) p)",
    "(+ (abs u) p)",
    "(exp u)",
    "(/ (+ 1 (* u u)))",
    "(+ (sin u) 1 p)",
]
# Curves whose zero at 0 is not simple.
DEGENERATE = ["(* u u u)", "(* u (abs u))", "(cbrt u)", "(max u (* 5 u))", "(* (expt (sinh u) 5) (exp u))"]


def _one_of(curves):
    clauses = " ".join(f"((= kind {kind}) {curve})" for kind, curve in enumerate(curves[:-1]))
    return f"(define (curve kind p u) (cond {clauses} (else {curves[-1]})))"


def _in_units(random, a, parameters, exact, size=1.0, tolerance=1e-7, decades=9, **more):
    """The draw whose u is `exact`. An offset leaves u fewer digits, and so its derivatives too."""
    x_unit = unit(random)
    origin = offset(random, x_unit, decades)
    return Draw(
        a,
        {"x-unit": x_unit, "origin": origin, "f-unit": sign(random) * unit(random), **parameters},
        exact and (lambda a: origin + x_unit * exact(a)),
        size=size * x_unit,
        tolerance=tolerance + 100 * math.ulp(origin) / x_unit / size,
        offset=origin,
        **more,
    )


def _curve(random):
    kind, p = random.randrange(len(CURVES)), random.uniform(0.1, 0.95)
    _, curve, low, high = CURVES[kind]
    root = random.uniform(low, high)
    parameters = {"kind": kind, "p": p, "start": random.uniform(low, high), "low": low, "high": high}
    span = 0.1 * float(mpmath.diff(lambda u: curve(u, p), root))

    def exact(a):
        return mpmath.findroot(lambda u: curve(u, p) - a, (root, root + 1e-9))

    return _in_units(random, float(curve(root, p)), parameters, exact, size=0.1, span=span)


def _zeroless(kinds):
    def draw(random):
        parameters = {"kind": random.randrange(kinds), "p": log_uniform(random, 1e-4, 1), **_around(random)}
        return _in_units(random, random.uniform(-1, 1), parameters, None, decades=6)

    return draw


def _degenerate(random):
    parameters = {"kind": random.randrange(len(DEGENERATE)), "p": 0, **_around(random)}
    return _in_units(random, random.uniform(-1, 1), parameters, lambda a: a, well_posed=False)


def _around(random):
    return {"start": random.uniform(-3, 3), "low": random.uniform(-5, -1), "high": random.uniform(1, 5)}


def _many_units(random, n, decades=6):
    units = np.array([unit(random) for _ in range(n)])
    origins = np.array([offset(random, each, decades) for each in units])
    return {"x-unit": units, "origin": origins, "f-unit": np.array([sign(random) * unit(random) for _ in range(n)])}


def _gaussian(random, *shape):
    return np.array([random.gauss(0, 1) for _ in range(math.prod(shape))]).reshape(shape)


def _orthogonal(random, n):
    return np.linalg.qr(_gaussian(random, n, n))[0]


def _known_path(random, n, parameters, decades=6, **more):
    """The draw whose u is sin(phase + a·rate). Some of those are 0 for every a, and some at this one."""
    a, which, units = random.uniform(-1, 1), random.randrange(n), _many_units(random, n, decades)
    rate = _gaussian(random, n) * [random.random() < 0.9 for _ in range(n)]
    phase = np.where([random.random() < 0.8 for _ in range(n)], _gaussian(random, n), -a * rate)
    x_unit, origin = float(units["x-unit"][which]), float(units["origin"][which])
    return Draw(
        a,
        {**units, "phase": phase, "rate": rate, "which": which, "start": _gaussian(random, n), **parameters},
        lambda a: origin + x_unit * mpmath.sin(float(phase[which]) + a * float(rate[which])),
        size=x_unit,
        offset=origin,
        **more,
    )


def _system(random):
    n = random.randint(2, 8)
    m = _orthogonal(random, n) * [log_uniform(random, 0.01, 1) for _ in range(n)] @ _orthogonal(random, n)
    return _known_path(random, n, {"m": m, "q": _orthogonal(random, n)})


def _graded(random):
    """Most of its Jacobian is 0 or nearly, so that units could mislead the choice of pivots."""
    n = random.randint(2, 8)
    m = _gaussian(random, n, n) * [
        [random.choice((0, 1, log_uniform(random, 1e-18, 1))) for _ in range(n)] for _ in range(n)
    ]
    m = (m + 3 * np.eye(n))[random.sample(range(n), n)]
    return _known_path(random, n, {"m": m, "q": np.eye(n)})


def _ill_conditioned(random):
    n = random.randint(2, 5)
    m = _orthogonal(random, n) * np.geomspace(1, log_uniform(random, 1e-18, 1e-4), n) @ _orthogonal(random, n)
    return _known_path(random, n, {"m": m}, decades=2, well_posed=False, tolerance=1e-6)


def _contraction(fewest, most):
    def draw(random):
        n = random.randint(fewest, most)
        return _known_path(random, n, {"m": (1 - log_uniform(random, 0.05, 1)) * _orthogonal(random, n)})

    return draw


def _relaxation(random):
    parameters = {"gain": log_uniform(random, 0.005, 1.9), "start": random.uniform(-3, 3)}
    return _in_units(random, random.uniform(-0.7, 0.7), parameters, mpmath.atanh, decades=6)


def _restless(random):
    parameters = {"slope": sign(random), "start": random.uniform(1, 3)}
    return _in_units(random, log_uniform(random, 1e-7, 1), parameters, None, decades=4)


def _scaling(random):
    """Sinkhorn's plan for two rows and two columns keeps the kernel's cross ratio, which is exp 2a."""
    parameters = {"rows": np.array([[unit(random)], [unit(random)]]), "columns": np.array([unit(random), unit(random)])}
    return Draw(random.uniform(-2, 2), parameters, lambda a: 1 / (1 + mpmath.exp(-a)), well_posed=False)


def _chain(random):
    back, total = random.uniform(0.1, 0.8), unit(random)
    parameters = {"back": back, "total": total}
    return Draw(random.uniform(0.1, 0.8), parameters, lambda a: total * back / (a + back), size=total, well_posed=False)


U, START = "(/ (- x origin) x-unit)", "(+ origin (* x-unit start))"
BRACKET = "(+ origin (* x-unit low)) (+ origin (* x-unit high))"
PATH = "(sin (+ phase (* a rate)))"
LEVEL = f"(lambda (x) (* f-unit (- (curve kind p {U}) a)))"
SHIFTED = f"(lambda (x) (* f-unit (curve kind p (- {U} a))))"
COUPLED = f"(lambda (x) (* f-unit (matmul m (- (sinh (matmul q {U})) (sinh (matmul q {PATH}))))))"
RISING = _one_of([text for text, *_ in CURVES])
HALVING = """
(define (halved f (list low high))
  (car (iterate 12 (lambda (a b) (let ((c (/ (+ a b) 2))) (if (eq? (< (f a) 0) (< (f c) 0)) (cons c b) (cons a c))))
                (cons low high))))"""
CONTRACTED = f"""
(let ((path {PATH}))
  (array-ref (fixed-point (lambda (x) (+ origin (* x-unit (+ path (matmul m (- (tanh {U}) (tanh path))))))) {START})
             which))"""

PROBLEMS = [
    Problem("newton", "curve", f"(newton {LEVEL} {START})", _curve, RISING),
    Problem("newton", "zeroless", f"(newton {SHIFTED} {START})", _zeroless(len(ZEROLESS)), _one_of(ZEROLESS), 0),
    Problem("newton", "degenerate", f"(newton {SHIFTED} {START})", _degenerate, _one_of(DEGENERATE), 1),
    Problem("newton", "system", f"(array-ref (newton {COUPLED} {START}) which)", _system),
    Problem("newton", "graded", f"(array-ref (newton {COUPLED} {START}) which)", _graded),
    Problem(
        "newton",
        "ill-conditioned",
        f"(array-ref (newton (lambda (x) (* f-unit (- (matmul m {U}) (matmul m {PATH})))) {START}) which)",
        _ill_conditioned,
        highest_order=1,
    ),
    Problem("root-between", "curve", f"(root-between {LEVEL} {BRACKET})", _curve, RISING),
    Problem("root-between", "zeroless", f"(root-between {SHIFTED} {BRACKET})", _zeroless(4), _one_of(ZEROLESS), 0),
    Problem("root-between", "degenerate", f"(root-between {SHIFTED} {BRACKET})", _degenerate, _one_of(DEGENERATE), 1),
    Problem("implicit-root", "curve", f"(implicit-root {LEVEL} halved (list {BRACKET}))", _curve, RISING + HALVING),
    Problem(
        "implicit-root",
        "zeroless",
        f"(implicit-root {SHIFTED} halved (list {BRACKET}))",
        _zeroless(len(ZEROLESS)),
        _one_of(ZEROLESS) + HALVING,
        0,
    ),
    Problem(
        "fixed-point",
        "relaxation",
        f"(fixed-point (lambda (x) (+ x (* x-unit gain (- a (tanh {U}))))) {START})",
        _relaxation,
    ),
    Problem("fixed-point", "contraction", CONTRACTED, _contraction(2, 6)),
    Problem("fixed-point", "large", CONTRACTED, _contraction(65, 70)),
    Problem(
        "fixed-point",
        "restless",
        f"(fixed-point-with '((max-iterations . 500)) (lambda (x) (+ origin (* x-unit (+ a (* slope {U}))))) {START})",
        _restless,
        highest_order=0,
    ),
    Problem(
        "fixed-point",
        "scaling",
        """(let* ((k (* rows columns (exp (* a (identity-matrix 2)))))
                  (u (fixed-point (lambda (u) (/ (matmul k (/ (matmul u k))))) #(1 1))))
             (/ (* (array-ref u 0) (array-ref k 0 0)) (array-ref (matmul u k) 0)))""",
        _scaling,
    ),
    Problem(
        "fixed-point",
        "chain",
        "(array-ref (fixed-point (lambda (v) (matmul (array (array (- 1 a) back) (array a (- 1 back))) v))"
        " (array total 0)) 0)",
        _chain,
        highest_order=1,
    ),
]
