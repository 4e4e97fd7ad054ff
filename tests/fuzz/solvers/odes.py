"""Problems for the odeint family. Each is written in s and u, and solved in t and y, which have units and offsets."""

import math

from mpmath import beta, cos, erf, exp, findroot, log, sin, sqrt

from .problem import Draw, Problem, log_uniform, offset, sign, unit

_FRAME = """
  (define (t-of s) (+ t-origin (* t-unit s)))
  (define (s-of t) (/ (- t t-origin) t-unit))
  (define (y-of u) (+ y-origin (* y-unit u)))
  (define (u-of y) (/ (- y y-origin) y-unit))
  (define ((first-order g) t y) (* (/ y-unit t-unit) (g (s-of t) (u-of y))))
  (define ((second-order g) t (list y z))
    (let (((list du dv) (g (s-of t) (u-of y) (/ z z-unit))))
      (list (* (/ y-unit t-unit) du) (* (/ z-unit t-unit) dv))))
  (define (solved g u0 end) (u-of (odeint (first-order g) (y-of u0) (t-of 0) (t-of end))))
  (define (both-solved g u0 v0 end)
    (let (((list y z) (odeint (second-order g) (list (y-of u0) (* z-unit v0)) (t-of 0) (t-of end))))
      (list (u-of y) (/ z z-unit))))
"""


def _draw(random, a, exact, parameters, t_decades=5, y_decades=4, **others):
    """An offset rounds the problem's own data, so each problem says how large a one it can bear."""
    t_unit, y_unit = unit(random, 9), sign(random) * unit(random)
    frame = {
        "t-unit": t_unit,
        "t-origin": offset(random, t_unit, t_decades) if t_decades else 0.0,
        "y-unit": y_unit,
        "y-origin": offset(random, y_unit, y_decades) if y_decades else 0.0,
        "z-unit": sign(random) * unit(random),
    }
    return Draw(a, frame | parameters, exact, **others)


def _dip(random):
    """It may fall by 40 powers of ten on the way, and may run backwards."""
    p, q, w, end = random.uniform(-3, 3), random.uniform(0, 30), random.uniform(1, 4), random.uniform(-8, 8)

    def exact(a):
        return exp(a * (p * end + q * (cos(w * end) - 1) / w))

    a = random.uniform(0.5, 1.5)
    return _draw(random, a, exact, {"p": p, "q": q, "w": w, "end": end}, 3, 0, size=float(exact(a)))


def _at_rest(random):
    """Every derivative below some order is 0, and the others are far faster than the solution."""
    k, w, end = log_uniform(random, 0.01, 100), log_uniform(random, 1, 100), random.uniform(0.5, 4)
    weights = [float(random.random() < 0.5) for _ in range(3)]

    def exact(a):
        response = (k * cos(w * end) + w * sin(w * end) - k * exp(-k * end)) / (k * k + w * w)
        return response * sum(weight * a ** (i + 1) for i, weight in enumerate(weights))

    parameters = {"k": k, "w": w, "end": end} | {f"c{i + 1}": weight for i, weight in enumerate(weights)}
    return _draw(random, random.choice((0.0, 0.0, 0.5)), exact, parameters, 3, 2, size=1 / math.hypot(k, w))


def _spring(random):
    damping, end = random.uniform(0, 0.3), random.uniform(1, 20)

    def exact(a):
        w, s = sqrt(a - damping**2), end + a
        return exp(-damping * s) * (cos(w * s) + damping * sin(w * s) / w)

    return _draw(random, random.uniform(0.5, 4), exact, {"damping": damping, "end": end}, span=1 / end)


def _logistic(random):
    """The times move, and may repeat or turn back."""
    u0, s1 = log_uniform(random, 0.01, 0.9), random.uniform(-2, 4)
    s2 = random.choice((s1, 0.0, random.uniform(-2, 4)))

    def exact(a):
        return sum(weight / (1 + (1 / u0 - 1) * exp(a - s)) for weight, s in ((1, a * s1), (2, s2), (3, a * a)))

    return _draw(random, random.choice((1.0, random.uniform(0, 2))), exact, {"u0": u0, "s1": s1, "s2": s2})


def _pulse(random):
    """At half its height it is as little as 1/200 of the run wide."""
    width, ramp = log_uniform(random, 1 / 200, 1 / 20) / math.sqrt(4 * math.log(2)), random.choice((0.0, 1.0))

    def exact(a):
        return ramp / 2 + math.sqrt(math.pi) / 2 * a * (erf((1 - a) / width) + erf(a / width))

    return _draw(random, random.uniform(0.02, 0.98), exact, {"width": width, "ramp": ramp}, 3, span=width)


def _doses(random):
    length, k, end = log_uniform(random, 1e-5, 0.3), log_uniform(random, 0.05, 1), random.uniform(2, 12)

    def exact(a):
        starts = [a * i + 0.1 for i in range(int((end - 0.1) / a) + 1)]
        return sum(exp(k * (min(s + length, end) - end)) - exp(k * (s - end)) for s in starts) / (k * length)

    return _draw(random, random.uniform(0.5, 2), exact, {"lasts": length, "k": k, "end": end}, 1)


def _threshold(random):
    top, end = random.uniform(1.2, 3), random.uniform(0.5, 5)

    def exact(a):
        reached = log(top / (1 + a / 10)) / a
        return sqrt(top**2 + 2 * (end - reached)) if reached < end else (1 + a / 10) * exp(a * end)

    return _draw(random, random.uniform(0.3, 1.5), exact, {"top": top, "end": end})


def _tank(random):
    """The outflow is NaN beyond its switch. The second state is the integral of the level."""
    end = random.uniform(0.5, 6)

    def exact(a):
        return 2 * (1 - max(0, 1 - a * end / 2) ** 3) / (3 * a)

    return _draw(random, random.uniform(0.5, 2), exact, {"end": end}, 3, 0)


def _contact(random):
    """Hertz's force, which is NaN beyond its switch, sends a ball back as fast as it came."""
    end = random.uniform(7, 10)

    def exact(a):
        depth = (5 * a * a / 4) ** 0.4
        return -a * (end - 1 / a - depth / a * 4 / 5 * beta(0.4, 0.5))

    return _draw(random, random.uniform(0.7, 2), exact, {"end": end}, 3, 3)


def _sliding(random):
    back, end = random.uniform(-1, 1), random.uniform(1, 3)

    def exact(a):
        return max(1 - a * end, 0) + min(back, 0) * max(end - 1 / a, 0)

    return _draw(random, random.uniform(0.5, 2), exact, {"back": back, "end": end}, well_posed=back < 0)


def _blow_up(random):
    a, end = random.uniform(0.5, 2), random.uniform(0.1, 2)
    exact = (lambda a: a / (1 - a * end)) if a * end < 1 else None
    return _draw(random, a, exact, {"end": end}, 3, 2, well_posed=a * end < 0.99)


def _slow_manifold(random):
    """Prothero and Robinson's problem, made nonlinear. It may start on its slow curve, or off it."""
    rate, away, end = log_uniform(random, 1, 1e12), random.choice((0.0, random.uniform(-1, 1))), random.uniform(0.5, 6)

    def exact(a):
        decay = exp(-rate * end)
        return cos(a * end) + away * decay / sqrt(1 + away**2 * (1 - decay**2))

    return _draw(random, random.uniform(0.5, 2), exact, {"rate": rate, "away": away, "end": end}, 3, 3)


def _infusion(random):
    """A fast compartment feeds a slow one, until the time a."""
    rate, k, end = log_uniform(random, 10, 1e9), random.uniform(0.1, 2), random.uniform(2.5, 6)

    def exact(a):
        def lacking(s):
            return (rate * exp(-k * s) / k - exp(-rate * s)) / (rate - k)

        return lacking(end - a) - lacking(end)

    return _draw(random, random.uniform(0.5, 2), exact, {"rate": rate, "k": k, "end": end}, 3, 3)


def _bounces(random):
    """Each flight starts where the last one landed, on the same clock or on one of its own."""
    height, flights = random.uniform(0.5, 5), random.randint(1, 4)

    def exact(a):
        return sqrt(2 * height) * (1 + 2 * sum(a**i for i in range(1, flights)))

    parameters = {"height": height, "flights": float(flights), "carried": float(random.random() < 0.5)}
    return _draw(random, random.uniform(0.3, 0.9), exact, parameters)


def _hill(random):
    """A glide path meets a hill that is as little as 1/200 of the time so far wide."""
    place = random.uniform(5, 60)
    width = place * log_uniform(random, 1 / 200, 1 / 10) / math.sqrt(4 * math.log(2))

    def exact(a):
        return place + width * findroot(lambda x: x + sqrt(log(a / (1 - (place + width * x) / 100))), -1)

    return _draw(random, random.uniform(1.5, 4), exact, {"place": place, "width": width})


def _decay_to(random):
    """The level is far down, or is only approached. A fast state follows the slow one."""
    level, rate = random.choice((0.0, *[log_uniform(random, 1e-20, 0.1)] * 7)), log_uniform(random, 100, 1e8)
    exact = (lambda a: log(rate / (rate - a) / level) / a) if level else None
    return _draw(random, random.uniform(0.5, 2), exact, {"level": level, "rate": rate}, 3, 0)


_PROBLEMS = {
    "odeint/dip": (_dip, "(solved (lambda (s u) (* a u (- p (* q (sin (* w s)))))) 1 end)"),
    "odeint/at-rest": (
        _at_rest,
        "(solved (lambda (s u) (- (* a (+ c1 (* a (+ c2 (* a c3)))) (cos (* w s))) (* k u))) 0 end)",
    ),
    "odeint/spring": (
        _spring,
        "(first (both-solved (lambda (s u v) (list v (- (* -2 damping v) (* a u)))) 1 0 (+ end a)))",
    ),
    "odeint-at/logistic": (
        _logistic,
        """(let ((times (map t-of (list a (* a s1) s2 (* a a)))))
             (dot '(0 1 2 3) (map u-of (odeint-at (first-order (lambda (s u) (* u (- 1 u)))) (y-of u0) times))))""",
    ),
    "odeint/pulse": (
        _pulse,
        "(solved (lambda (s u) (+ (* ramp s) (* (/ a width) (exp (- (sqr (/ (- s a) width))))))) 0 1)",
    ),
    "odeint/doses": (
        _doses,
        "(solved (lambda (s u) (- (if (< 0.1 (modulo s a) (+ 0.1 lasts)) (/ lasts) 0) (* k u))) 0 end)",
    ),
    "odeint/threshold": (_threshold, "(solved (lambda (s u) (if (< u top) (* a u) (/ u))) (+ 1 (/ a 10)) end)"),
    "odeint/tank": (_tank, "(second (both-solved (lambda (s u v) (list (if (> u 0) (* -1 a (sqrt u)) 0) u)) 1 0 end))"),
    "odeint/contact": (
        _contact,
        "(first (both-solved (lambda (s u v) (list v (if (> u 0) (- (expt u 1.5)) 0))) -1 a end))",
    ),
    "odeint/sliding": (_sliding, "(solved (lambda (s u) (if (> u 0) (- a) back)) 1 end)"),
    "odeint/blow-up": (_blow_up, "(solved (lambda (s u) (* u u)) a end)"),
    "odeint/slow-manifold": (
        _slow_manifold,
        """(solved (lambda (s u) (let ((d (- u (cos (* a s))))) (- (* -1 rate d (+ 1 (* d d))) (* a (sin (* a s))))))
                   (+ 1 away) end)""",
    ),
    "odeint/infusion": (
        _infusion,
        "(first (both-solved (lambda (s u v) (list (- (* rate v) (* k u)) (- (if (< s a) 1 0) (* rate v)))) 0 0 end))",
    ),
    "odeint-until/bounces": (
        _bounces,
        """(let fly ((left flights) (start (t-of 0)) (earlier (real 0)) (y (y-of height)) (z (real 0)))
             (if (= left 0)
                 (+ earlier (s-of start))
                 (let* (((cons t (list y z)) (odeint-until (second-order (lambda (s u v) (list v -1))) (list y z) start
                                                           (lambda (t (list y z)) (u-of y))))
                        (start (if (= carried 1) t (t-of 0))))
                   (fly (- left 1) start (+ earlier (/ (- t start) t-unit)) y (* -1 a z)))))""",
    ),
    "odeint-until/hill": (
        _hill,
        """(s-of (car (odeint-until (first-order (lambda (s u) 1)) (y-of 0) (t-of 0)
                                    (lambda (t y)
                                      (- 1 (/ (u-of y) 100) (* a (exp (- (sqr (/ (- (u-of y) place) width))))))))))""",
    ),
    "odeint-until/decay": (
        _decay_to,
        """(s-of (car (odeint-until (second-order (lambda (s u v) (list (* -1 a u) (* rate (- u v)))))
                                    (list (y-of 1) z-unit) (t-of 0)
                                    (lambda (t (list y z)) (- (/ z z-unit) level)))))""",
    ),
}

_QUICK = (_logistic, _pulse, _threshold)
# Beyond the first order, the derivatives of f itself are infinite at the switch.
_ROUGH = (_tank, _contact)

PROBLEMS = [
    Problem(
        *name.split("/"),
        _FRAME + expression,
        draw,
        highest_order=1 if draw in _ROUGH else 3,
        is_slow=draw not in _QUICK,
    )
    for name, (draw, expression) in _PROBLEMS.items()
]
