"""Generates smooth functions of a vector v, a matrix m with as many rows, and a real x."""

# r is a real, v a vector of n, k a vector as long as a row, m a matrix, i an index below n, and j one into a row.
# {r:a} is a real in which the name a is bound, and its letter says to what.
FORMS = {
    "r": [
        "(+ {r} {r})",
        "(* {r} {r})",
        "(sin {r})",
        "(/ (array-sum {v}) n)",
        "(/ (array-sum {m}) n)",
        "(/ (dot {v} {v}) n)",
        "(logsumexp {v})",
        "(array-max (+ {v} tilt))",
        "(array-ref {v} {i})",
        "(array-ref {k} {j})",
        "(/ (sum-n n (lambda (I) (array-ref (if (even? I) {v} {v}) I))) n)",
        "(let ((vs (map-n (lambda (J) {v:J}) width))) (+ (array-ref (list-ref vs {j}) {i}) (logsumexp (car vs))))",
        "(array-ref {m} {i} {j})",
        "(/ (sum-n n (lambda (I) {r:I})) n)",
        "(sum-n width (lambda (J) {r:J}))",
        "(/ (sum-n (+ {i} 1) (lambda (I) {r:I})) n)",
        "(if (< {i} 2) {r} {r})",
        "(if (< (array-ref v {i}) 0.1) {r} {r})",
        "(array-fold (lambda (R1 R2) (tanh (+ R1 {r:R2}))) {r} {v})",
        "(let ((V {v})) (+ {r:V} {r:V}))",
        "(let down ((left n)) (if (= left 0) {r} (let ((I (- left 1))) (* 0.5 (+ {r:I} (down I))))))",
        "(let up ((I 0) (R {r})) (if (< I n) (up (+ I 2) (sin (+ R {r:I}))) R))",
    ],
    "v": [
        "(+ {v} {v})",
        "(* {v} {v})",
        "(- {v} {r})",
        "(* {r} {v})",
        "(/ {v} (+ 2 (cos {v})))",
        "(tanh {v})",
        "(exp (sin {v}))",
        "(sigmoid {v})",
        "(sqrt (+ 1 (sqr {v})))",
        "(array-build n (lambda (I) {r:I}))",
        "(array-build n (lambda (I) (if (= I 0) {r} (array-ref {v} (- I 1)))))",
        "(array-map (lambda (R1 R2) (+ {r:R1} {r:R2})) {v} {v})",
        "(array-map (lambda (K) {r:K}) {m})",
        "(array-set {v} {i} {r})",
        "(let ((V {v})) (+ V (array-set V {i} {r:V})))",
        "(let ((V {v})) (* {v:V} {v:V}))",
        "(let ((V {v}) (I {i})) (array-append (array-slice V I n) (array-slice {v} 0 I)))",
        "(matmul {m} {k})",
        "(array-column {m} {j})",
        "(array-sum-along 1 {m})",
        "(array-scan (lambda (R1 R2) (sin (+ R1 R2))) {r} {v})",
        "(iterate width (lambda (V) (sin {v:V})) {v})",
        "(let fill ((I 0) (V {v})) (if (< I n) (fill (+ I 1) (array-set V I (sin {r:V}))) V))",
        "(sum-n width (lambda (J) {v:J}))",
        "(if (< x 0.2) {v} {v})",
        "(list-ref (list {v} {v}) (modulo {i} 2))",
        "((gradient (lambda (V) {r:V})) {v})",
    ],
    "k": [
        "(* {k} {k})",
        "(+ {k} {r})",
        "(array-ref {m} {i})",
        "(array-build width (lambda (J) {r:J}))",
        "(/ (array-sum-along 0 {m}) n)",
        "(/ (sum-n n (lambda (I) {k:I})) n)",
        "(/ (matmul (transpose {m}) {v}) n)",
    ],
    "m": [
        "(+ {m} {m})",
        "(* {m} {k})",
        "(sin {m})",
        "(outer {v} {k})",
        "(let ((M {m})) (* {m:M} {m:M}))",
        "(array-build n (lambda (I) {k:I}))",
        "(array-set {m} {i} {k})",
        "(array-set {m} {i} {j} {r})",
        "(let fill ((I 0) (M {m})) (if (< I n) (fill (+ I 1) (array-set M I (sin {k:M}))) M))",
        "(matmul {m} (outer {k} {k}))",
    ],
    "i": ["(- n 1 {i})", "(modulo (* 3 {i}) n)", "(quotient {i} 2)"],
    "j": ["(- width 1 {j})"],
}
LEAVES = {"r": ["x", "0.7"], "v": ["v"], "k": ["(array-ref m 0)"], "m": ["m"], "i": ["0", "(- n 1)"], "j": ["0"]}
# How a leaf of each type reads a bound name of another.
USES = {
    "r": {"I": "(array-ref v I)", "J": "(array-ref m 0 J)", "V": "(array-ref V 0)", "K": "(array-sum K)"},
    "v": {"J": "(array-column m J)"},
    "k": {"I": "(array-ref m I)", "M": "(array-ref M (- n 1))"},
}


class _Hole:
    def __init__(self, random, kind, bound, depth):
        self.arguments = random, kind, bound, depth

    def __format__(self, name):
        random, kind, bound, depth = self.arguments
        return expression(random, kind, (*bound, name) if name else bound, depth)


def expression(random, kind, bound=(), depth=3):
    if depth <= 0 or random.random() < (0.7 if kind in "ij" else 0.1):
        named = [name for name in bound if name[0].lower() == kind]
        named += [USES[kind][name] for name in bound if name in USES.get(kind, ())]
        return random.choice(named if named and random.random() < 0.85 else LEAVES[kind])
    holes = {letter: _Hole(random, letter, bound, depth - 1) for letter in FORMS}
    return random.choice(FORMS[kind]).format(**holes)


def generated_function(random, depth):
    """`tilt` keeps the greatest element clear of a tie, which rounding could break either way."""
    return f"""(lambda (v m x)
      (let* (((list n width) (array-shape m))
             (tilt (array-build n (lambda (i) (* 0.013 i)))))
        (/ (dot (+ tilt 1) {expression(random, "v", depth=depth)}) n)))"""
