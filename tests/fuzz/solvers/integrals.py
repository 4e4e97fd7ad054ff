"""Problems for nint and nint2. Each is written in u, and integrated over x = origin + unit·u."""

from mpmath import beta, ci, cos, erf, exp, floor, gammainc, log, mpf, ncdf, npdf, pi, sin, sqrt

from .problem import Draw, Problem, log_uniform, offset, sign, unit

DEFINITIONS = """
(define (over unit origin height f from to)
  (nint (lambda (x) (* height (f (/ (- x origin) unit)))) (+ origin (* unit from)) (+ origin (* unit to))))
(define (over-square unit origin height f)
  (nint2 (lambda (x y) (* height (f (/ (- x origin) unit) (/ y 3)))) origin (+ origin unit) 0 3))
"""
PROBLEMS = []


def _problem(arguments, *, solver="nint", decades=6, highest_order=3):
    """The function gives `a`, the other parameters, the answer in u, and perhaps its size and span."""

    def add(pose):
        def draw(random):
            step, height = sign(random) * unit(random), sign(random) * unit(random)
            parameters = {"unit": step, "origin": offset(random, abs(step), decades), "height": height}
            a, own, exact, *scales = pose(random)
            size, span = scales or (1.0, 1.0)
            factor = mpf(step) * height * (3 if solver == "nint2" else 1)
            answer = exact and (lambda a: factor * exact(a))
            return Draw(a, parameters | own, answer, size=float(abs(factor)) * size, span=span)

        expression = f"({'over' if solver == 'nint' else 'over-square'} unit origin height {arguments})"
        name = pose.__name__.strip("_").replace("_", "-")
        PROBLEMS.append(Problem(solver, name, expression, draw, DEFINITIONS, highest_order, is_slow=solver == "nint2"))
        return pose

    return add


@_problem("(lambda (u) (cos (+ (* k u) (* a a)))) 0 a")
def _wave(random):
    k = log_uniform(random, 0.1, 300)
    return (
        random.uniform(-2, 2),
        {"k": k},
        lambda a: (sin(k * a + a * a) - sin(a * a)) / k,
        1 / max(k, 1),
        1 / max(k, 1),
    )


@_problem("(lambda (u) (+ level (* a (exp (- (sqr (/ (- u c) (* w (+ 1 (* a a)))))))))) 0 1", decades=3)
def _peak(random):
    c, w, level = random.random(), log_uniform(random, 1.51e-4, 0.1), random.choice((0.0, 1.0))

    def exact(a):
        width = w * (1 + a * a)
        return level + a * width * sqrt(pi) / 2 * (erf((1 - c) / width) + erf(c / width))

    return random.choice((0.0, random.uniform(-1, 1))), {"c": c, "w": w, "level": level}, exact, w, 1.0


@_problem("(lambda (u) (+ level (* k k u (exp (* -1 k a u))))) 0 1", decades=0)
def _layer(random):
    k, level = log_uniform(random, 1, 1e7), random.choice((0.0, 1.0))
    return random.uniform(0.5, 2), {"k": k, "level": level}, lambda a: level + gammainc(2, 0, k * a) / a**2


@_problem("(lambda (u) (tanh (* k (- u a)))) 0 1", decades=2, highest_order=1)
def _steep_step(random):
    k = log_uniform(random, 1, 1e5)
    return random.random(), {"k": k}, lambda a: (log(cos(1j * k * (1 - a)).real) - log(cos(1j * k * a).real)) / k


@_problem("(lambda (u) (if (< a u (+ a w)) (exp (* a u)) level)) 0 3", decades=2)
def _box(random):
    w, level = log_uniform(random, 1e-5, 1), random.choice((0.0, 1.0))

    def exact(a):
        return (exp(a * (a + w)) - exp(a * a)) / a + level * (3 - w)

    return random.uniform(0.1, 1.9), {"w": w, "level": level}, exact, w, 1.0


@_problem("(lambda (u) (* u (floor (* a u u)))) 0 1")
def _stairs(random):
    a = random.uniform(0.5, 12)
    return a, {}, lambda b: sum(1 - k / b for k in range(1, int(floor(a)) + 1)) / 2


@_problem("(lambda (u) (* (max 0 (- (* a (exp (* s u))) 1)) (exp (* -0.5 u u)))) -inf.0 +inf.0", decades=1)
def _option(random):
    s = random.uniform(0.1, 1)

    def exact(a):
        return (a * exp(s * s / 2) * ncdf(log(a) / s + s) - ncdf(log(a) / s)) / npdf(0)

    return random.uniform(0.5, 2), {"s": s}, exact


@_problem("(lambda (u) (sqrt (max 0 (- (* a a) (sqr (- u c)))))) -3 3", decades=3)
def _half_disc(random):
    return random.uniform(0.01, 2), {"c": random.uniform(-0.9, 0.9)}, lambda a: pi * a * a / 2


@_problem("(lambda (u) (+ (log (abs (- u a))) (expt (abs (- u a)) p))) 0 1", decades=2)
def _moving_pole(random):
    p = random.choice((-0.5, random.uniform(-0.7, 2)))

    def side(d):
        return d * log(d) - d + d ** (p + 1) / (p + 1)

    return random.uniform(0.05, 0.95), {"p": p}, lambda a: side(a) + side(1 - a)


@_problem("(lambda (u) (* (expt (abs u) (- a 1)) (expt (abs (- 1 u)) (- q 1)))) 0 1", decades=0)
def _beta(random):
    q = random.uniform(0.3, 3)
    return random.uniform(0.5, 3), {"q": q}, lambda a: beta(a, q)


@_problem("(lambda (u) (* (expt u p) (exp (* -1 a u)))) a +inf.0", decades=4)
def _gamma_tail(random):
    p = random.uniform(-2, 8)
    return random.uniform(0.3, 3), {"p": p}, lambda a: gammainc(p + 1, a * a) / a ** (p + 1), 0.1, 1.0


@_problem("(lambda (u) (expt u (- a))) 1 +inf.0", decades=4)
def _heavy_tail(random):
    a = random.uniform(0.7, 4)
    return a, {}, (lambda a: 1 / (a - 1)) if a > 1 else None


@_problem("(lambda (u) (/ (- 1 (cos (* a u))) u)) 0 1", decades=3)
def _zero_over_zero(random):
    return random.uniform(0.5, 20), {}, lambda a: log(a) - ci(a) + mpf("0.57721566490153286060651209")


@_problem("(lambda (u v) (* u (exp (* a u v))))", solver="nint2", decades=3, highest_order=2)
def _smooth(random):
    return random.uniform(0.5, 3), {}, lambda a: (exp(a) - 1 - a) / a**2


@_problem("(lambda (u v) (if (< (+ u (* k v)) a) u 0))", solver="nint2", decades=3, highest_order=2)
def _triangle(random):
    k = random.uniform(1, 3)
    return random.uniform(0.1, 0.9), {"k": k}, lambda a: a**3 / (6 * k)


@_problem("(lambda (u v) (if (< (+ (sqr (- u c)) (sqr (- v 0.5))) a) 1 0))", solver="nint2", decades=1, highest_order=1)
def _disc(random):
    return random.uniform(0.01, 0.15), {"c": random.uniform(0.4, 0.6)}, lambda a: pi * a
