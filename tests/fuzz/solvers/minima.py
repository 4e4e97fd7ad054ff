"""Problems for minimize, least-squares and the multivariate- family.

Each is posed in natural unknowns u, and solved in x = origin + units·u. The answer is one element of x.
"""

import mpmath
import numpy as np

from .problem import Draw, Problem, log_uniform, offset, sign, unit

POSED = """(define (posed u origin units) (+ origin (* units u)))
(define ((in-x f origin units) x) (f (/ (- x origin) units)))"""
TIMES = np.linspace(0, 4, 9)


def _draw(random, start, exact, a, well_posed=True, tolerance=1e-7, alike=False, **parameters):
    """`exact` gives all of u, or is None if there is no minimum. `alike` gives the unknowns one unit and one origin."""
    units = np.array([unit(random) for _ in start])
    origin = np.array([offset(random, each) for each in units])
    if alike:
        units[:], origin[:] = units[0], origin[0]
    which = random.randrange(len(start))
    parameters |= {"start": np.array(start, float), "units": units, "origin": origin, "which": float(which)}
    parameters |= {"f-unit": unit(random)}
    answer = exact and (lambda a: origin[which] + units[which] * exact(a)[which])
    return Draw(a, parameters, answer, units[which], 1.0, tolerance, origin[which], well_posed)


def _problem(solver, name, body, draw, bounded=False, highest_order=3):
    bounds = "-with (record (lower (posed low origin units)) (upper (posed (+ high (* lift a)) origin units)))"
    expression = f"""(array-ref ({solver}{bounds if bounded else ""}
        (in-x (lambda (u) (* f-unit {body})) origin units) (posed start origin units)) which)"""
    return Problem(solver, name, expression, draw, POSED, highest_order)


def _uniform(random, count, low=-2.0, high=2.0):
    return np.array([random.uniform(low, high) for _ in range(count)])


def _mixing(random, count, condition):
    """A matrix with that condition number."""
    left, right = (np.linalg.qr(_uniform(random, count * count).reshape(count, count))[0] for _ in range(2))
    return left * np.geomspace(1, condition, count) @ right


def _convex(random):
    """Σ exp z − a·w·z, in z = M u, is least where z is log(a·w)."""
    count = random.choice((1, 2, 3, 5, 8))
    m, w = _mixing(random, count, log_uniform(random, 1, 100)), _uniform(random, count, 0.5, 3)
    m /= np.linalg.svd(m)[1][-1] * 2
    start = np.linalg.solve(m, _uniform(random, count))

    def exact(a):
        return mpmath.lu_solve(mpmath.matrix(m.tolist()), [mpmath.log(a * each) for each in w])

    level = random.choice((0, 0, sign(random) * log_uniform(random, 1, 1e6)))
    return _draw(random, start, exact, random.uniform(0.5, 2), m=m, w=w, level=float(level))


def _valley(random):
    steepness = log_uniform(random, 1, 1e4)
    return _draw(random, _uniform(random, 2), lambda a: (a, a * a), random.uniform(0.5, 1.5), steepness=steepness)


def _saddle(random):
    """The start lies on the ridge between two minima, which differ only in the sign of the second unknown."""
    draw = _draw(random, (random.uniform(-2, 2), 0), lambda a: (a, a), random.uniform(0.5, 2))
    draw.parameters["depth"] = log_uniform(random, 1e-6, 1)
    return _first_only(draw, lambda a: a)


def _first_only(draw, exact):
    origin, size = draw.parameters["origin"][0], draw.parameters["units"][0]
    return Draw(draw.a, draw.parameters | {"which": 0.0}, lambda a: origin + size * exact(a), size, offset=origin)


def _ripple(random, tolerance=1e-7):
    """Σ z² + b·cos z, in z = u − log a, looks quadratic from afar. It is convex, as b is under 2."""
    a, b = random.uniform(0.5, 2), random.uniform(-1.9, 1.9)
    return _draw(random, _uniform(random, 3, -9, 9), lambda a: [mpmath.log(a)] * 3, a, tolerance=tolerance, b=b)


def _quartic(random):
    """The curvature is 0 at the minimum, so the derivatives may be refused."""
    return _draw(random, _uniform(random, 2), lambda a: (a, a), random.uniform(0.5, 2), well_posed=False)


def _median(random):
    data = _uniform(random, 5)
    return _draw(random, [random.uniform(-3, 3)], lambda a: [a * np.median(data)], 1.0, well_posed=False, data=data)


def _no_minimum(random):
    """An inflection, a tail, a saddle or a slope, in the second unknown."""
    shares = np.eye(4)[random.randrange(4)]
    return _draw(random, (random.uniform(-2, 2), random.choice((0, 1, 0.3))), None, 1.0, shares=shares)


def _boxed(random):
    """½|M u − a·y|² in a box whose top rises with a. y is chosen so that a random face holds the minimum."""
    count, a = random.choice((2, 3, 5)), random.uniform(0.5, 2)
    m, best = _mixing(random, count, log_uniform(random, 1, 30)), _uniform(random, count)
    side, lift = np.array([random.choice((-1, 0, 1)) for _ in best]), _uniform(random, count, -1, 1)
    low = np.where(side < 0, best, best - _uniform(random, count, 0.2, 2))
    top = np.where(side > 0, best, best + _uniform(random, count, 0.2, 2))
    y = (m @ best + np.linalg.solve(m.T, side * _uniform(random, count, 0.2, 2))) / a
    high = top - lift * a
    start = [
        random.choice((low[i], *[low[i] + (top[i] - low[i]) * random.uniform(0.05, 0.95)] * 2)) for i in range(count)
    ]

    def exact(a):
        matrix = mpmath.matrix(m.tolist())
        rows, right = matrix.T * matrix, matrix.T * mpmath.matrix(y.tolist()) * a
        for i in np.flatnonzero(side).tolist():
            rows[i, :] = mpmath.eye(count)[i, :]
            right[i] = low[i] if side[i] < 0 else high[i] + lift[i] * a
        return mpmath.lu_solve(rows, right)

    return _draw(random, start, exact, a, m=m, y=y, low=low, high=high, lift=lift)


def _decay(random):
    """A height, a rate and a floor, fitted to noisy data whose noise grows with a."""
    truth = (random.uniform(2, 5), random.uniform(0.5, 1.5), random.uniform(-1, 1))
    clean, noise = truth[0] * np.exp(-truth[1] * TIMES) + truth[2], _uniform(random, len(TIMES), -0.1, 0.1)

    def exact(a):
        def slopes(height, rate, floor):
            terms = [(mpmath.exp(-rate * t), t, y + a * e) for t, y, e in zip(TIMES, clean, noise, strict=True)]
            misses = [(height * fall + floor - y, fall, t) for fall, t, y in terms]
            return [mpmath.fsum(r * fall**j * t**k for r, fall, t in misses) for j, k in ((1, 0), (1, 1), (0, 0))]

        return mpmath.findroot(slopes, truth)

    start = (truth[0] * log_uniform(random, 0.3, 3), truth[1] * log_uniform(random, 0.4, 2.5), 0)
    return _draw(random, start, exact, random.choice((0.0, 1.0)), t=TIMES, y=clean, noise=noise)


def _polynomial(random):
    """The powers of a variable that is far from 0 are nearly dependent."""
    degree = random.randrange(1, 4)
    m = np.vander(TIMES + log_uniform(random, 1, 10 ** (4 / degree)), degree + 1)
    y = _uniform(random, len(TIMES))
    best = np.abs(np.linalg.lstsq(m, y, rcond=None)[0]) + np.linalg.norm(np.linalg.pinv(m), axis=1)
    m = m * best

    def exact(a):
        matrix = mpmath.matrix(m.tolist())
        return mpmath.lu_solve(matrix.T * matrix, matrix.T * mpmath.matrix(y.tolist())) * mpmath.exp(a)

    return _draw(random, [0] * (degree + 1), exact, 0.0, m=m, y=y)


def _many(random):
    """More unknowns than secants confirm, or than a Hessian is formed for: a chain of springs, each in its own well."""
    count, alike = random.choice((250, 40)), random.random() < 0.5
    w = _uniform(random, count, 0.5, 3)
    return _draw(random, _uniform(random, count), lambda a: [mpmath.log(a * each) for each in w], 1.0, alike=alike, w=w)


def _wells(random):
    """Many unknowns in one unit. Some may start on a ridge, and the first follows the mean square of the others."""
    count = 40
    start = [random.choice((-1, 1)) * random.uniform(0.5, 2) for _ in range(count)]
    for _ in range(random.randrange(3)):
        start[random.randrange(count)] = 0
    depths = np.array([log_uniform(random, 0.1, 10) for _ in range(count - 1)])
    draw = _draw(random, start, None, random.uniform(0.5, 2), alike=True, depths=depths)
    return _first_only(draw, lambda a: a)


U0, U1, U2 = (f"(array-ref u {i})" for i in range(3))
CONVEX = "(let ((z (matmul m u))) (+ level (array-sum (- (exp z) (* a w z)))))"
VALLEY = f"(array (- a {U0}) (* (sqrt steepness) (- {U1} (sqr {U0}))))"
RIPPLE = "(let ((z (- u (log a)))) (array-sum (+ (sqr z) (* b (cos z)))))"
LINEAR = "(- (matmul m u) (* a y))"
DECAY = f"(- (+ (* {U0} (exp (* -1 {U1} t))) {U2}) y (* a noise))"
POLYNOMIAL = "(- (matmul m u) (* (exp a) y))"
CHAIN = """(let ((z (- u (log (* a w)))) (n (array-length u)))
    (+ (array-sum (- (exp z) z)) (array-sum (sqr (- (array-slice z 1 n) (array-slice z 0 (- n 1)))))))"""
WELLS = f"""(let ((squares (sqr (array-slice u 1 (array-length u)))))
    (+ (sqr (- {U0} (mean squares))) (array-sum (* depths (sqr (- squares a))))))"""
BOTTOMLESS = f"""(let ((v {U1}))
    (+ (cosh (- {U0} a)) (cond ((= (array-ref shares 0) 1) (- (* v v))) ((= (array-ref shares 1) 1) (exp v))
                               ((= (array-ref shares 2) 1) (* v v v)) (else v))))"""


def _squares(residuals):
    return f"(array-sum (sqr {residuals}))"


PROBLEMS = [
    _problem("minimize", "convex", CONVEX, _convex),
    _problem("minimize", "valley", _squares(VALLEY), _valley),
    _problem("minimize", "saddle", f"(+ (cosh (- {U0} (sqr {U1}))) (* depth (sqr (- (sqr {U1}) a))))", _saddle),
    _problem("minimize", "ripple", RIPPLE, _ripple),
    _problem("minimize", "quartic", "(array-sum (expt (- u a) 4))", _quartic, highest_order=1),
    _problem("minimize", "median", "(array-sum (abs (- u (* a data))))", _median, highest_order=1),
    _problem("minimize", "no-minimum", BOTTOMLESS, _no_minimum, highest_order=0),
    _problem("minimize", "boxed", _squares(LINEAR), _boxed, bounded=True),
    _problem("minimize", "decay", _squares(DECAY), _decay),
    _problem("minimize", "polynomial", _squares(POLYNOMIAL), _polynomial, highest_order=0),
    _problem("minimize", "many", CHAIN, _many, highest_order=1),
    _problem("minimize", "wells", WELLS, _wells, highest_order=1),
    _problem("multivariate-argmin", "ripple", RIPPLE, lambda random: _ripple(random, tolerance=1e-3)),
    _problem("least-squares", "valley", VALLEY, _valley),
    _problem("least-squares", "boxed", LINEAR, _boxed, bounded=True),
    _problem("least-squares", "decay", DECAY, _decay),
    _problem("least-squares", "polynomial", POLYNOMIAL, _polynomial, highest_order=0),
]
