"""The grammar of random programs, as a table of templates. `generator.py` fills them.

    r  a real         p  a pair of reals     l  a list of reals, of run-time length     v  a vector of n
    b  a boolean      q  a list of four      a  such a list of pairs                    k  a vector of w
    c  a small count  g  a closure on reals  t  a tree of pairs                         m  an n × w matrix
    i  an index < n   u  a real, a pair, a symbol or '()                                s  a definite w × w matrix
    j  an index < w   o  a vector and a real                                            z  a vector of any length
                      e  a record of a real, a pair and a symbol

`T` is the type that is wanted, and `A` another. `@r1` is a new name for a real, `@_loop` any other new name, and
`#` an irregular constant, which keeps rounding from deciding a branch. `{r @v1}` is a hole for a real that should use
`@v1`. Marks after a hole's type:

    '  under one more derivative      ~  squashed, since it is fed back      .  a leaf
    *  run n times                    ^  sees only the names that it lists      !  sees no array

Every program ends, since each loop counts. It stays near 1 in size, since each primitive is kept inside its domain, but
for the forms that go to its edge on purpose.
"""

from __future__ import annotations

from typing import NamedTuple

from .cases import LET_THROUGH
from .edges import HARMLESS, HARMLESS_ON_REALS, PASSED_THROUGH, UNUSED


class Form(NamedTuple):
    """A program may use it if it has all of `features`."""

    features: frozenset[str]
    types: str
    others: str
    text: str
    weight: float


FIXED = "rrrrrpqvvkmoee"  # any two values of one of these can be added
DATA = FIXED + "latuz"
ANY = DATA + "ggb"

# The feature that a type needs.
TYPE_FEATURES = {"g": "closures", "u": "unions", "l": "lists", "a": "lists", "t": "trees", "e": "records"}
TYPE_FEATURES |= dict.fromkeys("vioz", "arrays") | dict.fromkeys("kmjs", "matrices")

HELPERS = {
    "tame": "(define (tame x) (if (< (abs x) 1e9) (sin x) 0))",
    "upward": "(define (upward i n state f) (if (< i n) (upward (+ i 1) n (f i state) f) state))",
    "reader": "(define ((reader a i) x) (* (cos x) (array-ref a (modulo i (array-length a)))))",
    "miscounted": f'(define (miscounted result) (error "{LET_THROUGH}" result))',
    "residual": "(define (residual model data) (- model data))",
    "weighted": "(define (weighted scale offset xs) (+ offset (* scale (sum xs))))",
    "wave": "(define ((wave a b) x) (sin (+ (* a x) b)))",
    "orbit": "(define (orbit n x) (if (<= n 0) '() (cons x (orbit (- n 1) (cos x)))))",
    "weigh-list": "(define (weigh-list l) (if (null? l) 0.25 (+ (car l) (* 0.5 (weigh-list (cdr l))))))",
    "grow": "(define (grow n x) (if (<= n 0) x (cons (grow (- n 1) (cos x)) (* 0.5 x))))",
    "weigh-tree": "(define (weigh-tree t) (if (real? t) t (- (weigh-tree (car t)) (/ (weigh-tree (cdr t)) 2))))",
    "map-tree": "(define (map-tree g t) (if (pair? t) (cons (map-tree g (car t)) (map-tree g (cdr t))) (g t)))",
    "weigh-union": "(define (weigh-union u) (cond ((real? u) u) ((pair? u) (* (car u) (cdr u))) (else 0.3)))",
    "ramp": "(define (ramp n) (array-build n (lambda (i) (- (/ (+ i 0.6) n) 0.4))))",
    "outer3": "(define (outer3 m k) (* (array-reshape m (append (array-shape m) '(1))) k))",
    "opaque-sin": """(define opaque-sin
  (custom-jvp (lambda (x) (sin (stop-gradient x))) (lambda (x dx) (cons (sin x) (* (cos x) dx)))))""",
    "opaque-exp": """(define opaque-exp
  (custom-vjp (lambda (x) (exp (stop-gradient x)))
              (lambda (x) (let ((y (opaque-exp x))) (cons y (lambda (dy) (* y dy)))))))""",
    "opaque-product": """(define opaque-product
  (custom-derivatives (lambda (p) (* (stop-gradient p)))
                      (lambda ((cons a b) (cons da db)) (cons (* a b) (+ (* a db) (* da b))))
                      (lambda (a b) (cons (* a b) (lambda (dy) (cons (* dy b) (* a dy)))))))""",
}

# In the next three dicts, `$` is the value at hand.

FROM_REAL = {
    "r": ["$"],
    "b": ["(< $ #)", "(> $ #)"],
    "c": ["(floor (+ 2.5 # (tame $)))"],
    "p": ["(cons $ {r.})", "(cons {r.} $)"],
    "q": ["(list $ {r.} 0.4 {r.})", "(list {r.} {r.} $ {r.})"],
    "e": ["(record (k $) (at {p.}) (name 'n))", "(record (name 'n) (at (cons {r.} $)) (k {r.}))"],
    "g": ["(wave $ {r.})", "(let ((@r1 $)) (lambda (@r2) (* @r1 @r2)))"],
    "l": ["(orbit {c.} $)", "(list $ {r.})"],
    "a": ["(list (cons $ {r.}) (cons 0.2 {r.}))"],
    "t": ["(grow {c.} $)", "(cons $ {r.})"],
    "u": ["$", "(if {b.} $ 'none)", "(if {b.} (cons $ {r.}) {r.})"],
    "v": ["(* $ {v.})", "(+ {v.} $)"],
    "k": ["(* $ {k.})"],
    "m": ["(* $ {m.})"],
    "s": ["(* (+ 2 (sin $)) {s.})"],
    "o": ["(cons {v.} $)"],
    "z": ["(array $ {r.})", "(* $ {v.})"],
    "i": ["(if (< $ #) 0 (- n 1))"],
    "j": ["(if (< $ #) 0 (- w 1))"],
}

TO_REAL = {
    "r": ["$"],
    "b": ["(if $ {r.} {r.})"],
    "c": ["(* 0.3 $)"],
    "p": ["(* $)", "((identity -) $)", "(car $)"],
    "q": ["(dot $ '(0.5 -0.3 0.8 0.2))", "(let (((list @r1 @r2 @r3 @r4) $)) (- (* @r1 @r2) (* @r3 @r4)))"],
    "e": [
        "(field $ 'k)",
        "(let (((record (k @r1) (at (cons @r2 @r3))) $)) (+ (* @r1 @r2) @r3))",
        "(array-sum (flatten $))",
    ],
    "g": ["($ {r.})"],
    "l": ["(weigh-list $)", "(sum $)"],
    "a": ["(fold (lambda (@r1 (cons @r2 @r3)) (+ (* 0.5 @r1) (* @r2 @r3))) 0.1 $)"],
    "t": ["(weigh-tree $)"],
    "u": ["(weigh-union $)"],
    "v": ["(array-ref $ {i.})", "(/ (dot $ {v.}) n)", "(/ (array-sum $) n)"],
    "k": ["(array-ref $ {j.})", "(array-sum $)"],
    "m": ["(array-ref $ {i.} {j.})", "(/ (array-sum $) n)"],
    "s": ["(log-det $)"],
    "o": ["(let (((cons @v1 @r1) $)) (* @r1 (array-ref @v1 {i.})))"],
    "z": ["(atan (array-sum $))"],
    "i": ["(array-ref {v.} $)", "(array-ref {v.} $)", "(array-ref {v.} (- n 1 $))", "(/ $ n)"],
    "j": ["(array-ref {k.} $)", "(array-ref {m.} {i.} $)"],
}

SQUASHED = dict.fromkeys("rvkmz", ("(sin $)", "(atan $)", "(tanh $)", "(* 0.5 $)")) | {
    "p": ("(let (((cons @r1 @r2) $)) (cons (sin @r2) (* 0.5 @r1)))",),
    "o": ("(let (((cons @v1 @r1) $)) (cons (* 0.5 @v1) (sin @r1)))",),
    "q": ("(map sin $)",),
    "e": ("(map-reals sin $)",),
}

# Leaves that need no variable. Any other type is made from a real.
CONSTANTS = {
    "c": ["count", "count", "count", "(real 2)", "2", "3"],
    "g": ["sin", "tanh", "-"],
    "i": ["0", "(- n 1)", "(quotient n 2)"],
    "j": ["0", "(- w 1)"],
    "v": ["(ramp n)"],
    "k": ["(ramp w)", "(array-ref m 0)"],
    "m": ["m"],
    "s": ["(+ (identity-matrix w) (let ((@k1 {k.})) (outer @k1 @k1)))"],
}

FORMS: list[Form] = []


def _add(features: str, types: str, weight: float, *texts: str, others: str = "r") -> None:
    """The texts share the weight."""
    FORMS.extend(Form(frozenset(features.split()), types, others, text, weight / len(texts)) for text in texts)


# Reals

_add(
    "", "r", 5,
    "(- {r})", "(sin {r})", "(cos {r})", "(atan {r})", "(tanh {r})", "(erf {r})", "(erfc {r})", "(real {r})",
    "(exp {r~})", "(expm1 {r~})", "(log (+ 1.5 (sin {r})))", "(log1p (sqr {r}))", "(sqrt (+ 1 (sqr {r})))",
    "(/ (+ 1.5 (cos {r})))", "(tan (* 0.5 (atan {r})))", "(asin (* 0.6 (sin {r})))", "(acos (* 0.6 (cos {r})))",
    "(sinh {r~})", "(cosh {r~})", "(lgamma (+ 2 (sin {r})))", "(expt {r~} 3)", "(expt {r} 2)", "(sigmoid {r})",
    "(softplus {r})", "(log-sigmoid {r})", "(logaddexp {r} {r})", "(sign (+ {r} #))",
    "(asinh {r})", "(acosh (+ 1.5 (sqr {r})))", "(atanh (* 0.6 (sin {r})))", "(cbrt (- (sin {r}) 1.5))",
    "(abs (+ {r} #))", "(modulo (+ {r} #) 1.5)", "(sqr {r})", "(* 1 {r})", "(- 0 {r})", "(/ {r} 4)",
)  # fmt: skip
_add(
    "", "r", 7,
    "(+ {r} {r})", "(- {r} {r})", "(* {r} {r})", "(* {r} {r})", "(* {r} {r})", "(+ {r} {r} {r})", "(* 0.5 {r} {r})",
    "(/ {r} (+ 1 (sqr {r})))", "(atan {r} (+ 1.5 (sin {r})))", "(hypot {r} (+ 1.5 (cos {r})))",
    "(expt (+ 1.5 (sin {r})) {r~})", "(min {r} (+ {r} #))", "(max (+ {r} #) {r})", "(max {r} # (- {r} #))",
    "(+ {r} (floor (+ {r} #)))", "(* {r} (round (+ {r} #)))", "(- (ceiling (+ {r} #)) {r})",
    "(modulo (+ {r} #) (+ 1.5 (sin {r})))", "(* {r} (quotient (+ {r} #) 0.7))", "(sin (+ {r} {r}))",
    "(let ((@r1 {r})) (* @r1 {r @r1}))", "(/ {r} (sqrt (+ 0.5 (sqr {r}))))",
)  # fmt: skip
_add("", "r", 5, "{A>}", others=ANY)
_add("", "b", 8, "(< {r} (+ {r} #))", "(>= {r} #)", "(positive? (+ {r} #))", "(<= (- #) {r} (+ 1 #))")
_add("", "b", 1, "(< (sqrt (+ (sqr {r}) (sqr {r}))) (+ 0.7 #))", "(= {c} 2)", "(even? {c})")
_add("", "b", 2, "(and {b} {b})", "(or {b} {b})", "(not {b})", "(eq? {b} {b})")
_add("", "c", 1, "(floor (+ 2.5 # (tame {r})))", "(if {b} 1 {c.})")
_add("", "p", 8, "(cons {r} {r})", "(let (((cons @r1 @r2) {p})) (cons {r @r2} @r1))")
_add("", "q", 8, "(list {r} {r} {r.} {r.})", "(v+ {q} {q})", "(k*v {r} {q})", "(map (lambda (@r1) {r @r1}) {q})")
_add("", "r", 0.3, "(magnitude (cons # {q}))", "(distance-squared {q} {q})")

# Each has an infinity or a NaN inside, which the language keeps out of the derivative.
_add(
    "singular", "r", 6,
    "(+ {r} (sqrt (max 0 (- (sin {r}) 2))))", "(+ {r} (sqrt (floor (+ 0.5 (* 0.3 (sin {r}))))))",
    "(car (cons {r} (log (- -1 (sqr {r})))))", "(let ((@r1 (sqrt (- (sin {r}) 2)))) (if (nan? @r1) {r} @r1))",
    "(+ {r} (/ 1 (+ 1 (exp (+ 1000 (sin {r}))))))", "(+ {r} (sqrt (real 0)))",
)  # fmt: skip
_add(
    "singular", "r", 2,
    """(let @_loop ((@c1 count) (@r1 {r}))
         (if (<= @c1 0) @r1 (@_loop (- @c1 1) (+ {r~ @r1} (sqrt (max 0 (- (sin @r1) 2)))))))""",
)  # fmt: skip

# Each of `edges.py`, which says what its slope must be.
_add("edges", "rvkm", 14, *[f"({name} {{T~}})" for name in PASSED_THROUGH])
_add("edges", "rvkm", 12, *[f"({name} {{T~}})" for name in HARMLESS])
_add("edges", "r", 7, *[f"({name} {{r~}})" for name in HARMLESS_ON_REALS])
for _name in UNUSED:
    _add("edges", DATA, 0.5, f"(car (cons {{T}} ({_name} {{r}})))")
    _add(
        "edges", "r", 1.5,
        f"(let ((@i1 {{i}})) (array-ref (array-set ({_name} {{v}}) @i1 {{r}}) @i1))",
        f"(let ((@v1 {{v}})) (array-ref (array-append @v1 ({_name} @v1)) {{i}}))",
        f"(cdr (iterate {{c.}} (lambda ((cons @_old @r1)) (cons ({_name} @r1) {{r~ @r1}})) (cons 0 {{r}})))",
        f"(let ((@r1 {{r}})) (car (cons @r1 (map {_name} {{l @r1}}))))",
    )  # fmt: skip
    _add(
        "edges", "v", 1.5,
        f"(upward 0 n ({_name} {{v}}) (lambda (@i1 @_a) (array-set @_a @i1 {{r* @i1}})))",
        f"(let ((@v1 {{v}})) (array-slice (array-append @v1 ({_name} @v1)) 0 n))",
    )  # fmt: skip

# Nothing keeps these inside their domains, and their programs run at points such as 0, 1 and 1000.
_add(
    "unguarded", "rvkm", 30,
    "(sqrt {T})", "(log {T})", "(/ {T})", "(/ {T} {T})", "(exp {T})", "(log1p {T})", "(cbrt {T})", "(asin {T})",
    "(atanh {T})", "(acosh {T})", "(expt {T} 0.5)", "(expt {T} -1)", "(expt {T} {r})", "(hypot {T} {T})", "(abs {T})",
    "(min {T} {T})", "(max {T} {r})", "(max 0 {T})", "(softplus {T})", "(log-sigmoid {T})", "(logaddexp {T} {T})",
    "(* {T} (sign {T}))", "(cos (sqrt {T}))", "(/ 1 (+ 1 (/ {T})))", "(log (+ 1 (exp {T})))", "(/ (+ 1 (exp {T})))",
    "(* {T} (log {T}))", "(- {T} 1)", "(* 1000 {T})", "(atan {T} {T})", "(sigmoid (/ {T}))",
)  # fmt: skip
_add("unguarded", "r", 5, "(array-max {v})", "(array-min {v})", "(logsumexp (log {v}))", "(magnitude {v})")

# Each call has too many or too few arguments, or a pair among its operands, so `miscounted` must not be reached.
_MISCOUNTS = [
    *[f"({name} {operands})" for name in ("+", "-", "*", "/", "min", "max", "<", "=", ">=")
      for operands in ("{r} {p}", "{p} {r}", "{r.} {r.} {p}")],
    *[f"((lambda (@r1 @r2) ({name} @r1 @r2)) {{r}} {{r}} {{r.}})" for name in ("+", "*", "max", "<", "atan", "expt")],
    "(- {p})", "(/ {p})", "(atan {p})", "(sin {r} {r})", "(hypot {r})", "(softplus {r} {r})", "(logaddexp {r} {r} {r})",
    "((lambda (@r1) (- @r1)) {r} {r})", "(residual {r})", "(residual {r} {r} {r})", "(residual {r} {p})",
    "(residual {r} {r} {v})", "((checkpoint residual) {r} {r} {r})", "((gradient residual) {r} {r} {r})",
    "((if {b} residual (lambda (@r1 @r2) (* @r1 @r2))) {r} {r} {r})", "((derivative (wave {r} {r} {r})) {r.})",
    "(weighted {r} {q})", "(weighted {r} (cons {r} {l}))", "((gradient weighted) {r} {q})",
    "((checkpoint weighted) {r} {q})", "(fold weighted {r} (list {q}))", "((identity weighted) {r} {q})",
]  # fmt: skip
_add("miscounts", DATA, 12, *[f"(miscounted {call})" for call in _MISCOUNTS])
_add("miscounts", DATA, 24, *[f"(if {{b}} (miscounted {call}) {{T}})" for call in _MISCOUNTS])
_add("miscounts", "r", 4, "(residual {p})", "(weighted (cons* {r} {r} {q}))", "((identity +) {r} {p})")

# Whole numbers, which even --fast-math must not round. An error in the last place would change the result by far more.
_add(
    "whole-numbers", "r", 30,
    *[f"(+ {{r}} (atan (* 1e12 (sum-n (* 70 (+ 1 {{c.}})) (lambda (@_i) (- {text}))))))" for text in (
        "(/ (* 49 @_i) 49) @_i", "(modulo (* 49 @_i) 49) 0", "(quotient (* 107 @_i) 107) @_i",
        "(expt 8 (modulo @_i 9)) (expt 2 (* 3 (modulo @_i 9)))", "(sqrt (* @_i @_i)) @_i",
    )],
    "(* {r} (cos (sum-n (* 70 (+ 1 {c.})) (lambda (@_i) (modulo (* @_i @_i) 49)))))",
)  # fmt: skip

# Binding and control, for every type

_add("", ANY, 3, "(let ((@A1 {A})) {T @A1})", "(let ((@A1 {A})) {T @A1})", others=ANY)
_add("", ANY, 0.5, "(let (((cons @A1 @r1) (cons {A} {r}))) {T @A1 @r1})", others=ANY)
_add("", ANY + "ij", 2.5, "(if {b} {T} {T})")
_add("", ANY, 0.4, "(cond ({b} {T}) ({b.} {T.}) (else {T}))", "(case {c.} ((0 1) {T}) ((2) {T.}) (else {T}))")
_add("", FIXED, 0.5, "(plus {T} {T})", "(plus {T} (zero {T.}))")
_add("", FIXED, 0.2, "(map-reals (lambda (@r1) {r* @r1}) {T})")
_add("", "rpq", 0.1, "(let ((@T1 {T})) (unflatten @T1 (sin (flatten @T1))))")
_add("stop-gradient", DATA + "g", 3, "(stop-gradient {T})")

_add(
    "loops", ANY, 12,
    "(let @_loop ((@c1 {c}) (@T1 {T})) (if (<= @c1 0) @T1 (@_loop (- @c1 1) {T~ @T1})))",
    "(let @_loop ((@c1 0) (@T1 {T.})) (if (< @c1 count) (@_loop (+ @c1 1) {T~ @T1 @c1}) @T1))",
    "(iterate {c} (lambda (@T1) {T~ @T1}) {T})",
    """(let @_loop ((@c1 {c.}) (@A1 {A}) (@T1 {T.}))
         (if (<= @c1 0) @T1 (@_loop (- @c1 1) {A~ @A1} {T~ @T1 @A1})))""",
    "(let @_loop ((@c1 {c.}) (@T1 {T.}) (@T2 {T})) (if (<= @c1 0) @T1 (@_loop (- @c1 1) @T2 {T~ @T1 @T2})))",
    """(let @_loop ((@c1 {c.}) (@A1 {A.}))
         (if (or (<= @c1 0) {b @A1}) {T @A1} (@_loop (- @c1 1) {A~ @A1})))""",
    """(let @_loop ((@c1 {c.}) (@T1 {T.}))
         (cond ((<= @c1 0) @T1) ({b. @T1} (@_loop (- @c1 1) {T~ @T1})) (else (@_loop (- @c1 2) {T~ @T1}))))""",
    """(let @_loop ((@c1 {c.}) (@A1 {A.}))
         (let ((@T1 {T @A1})) (if (<= @c1 0) @T1 (@_loop (- @c1 1) {A~ @T1}))))""",
    others=ANY,
)  # fmt: skip
_add(
    "loops", "r", 1,
    """(let @_loop ((@r1 (+ 1.5 (sin {r}))) (@r2 (atan {r})))
         (if (> (sqrt (+ (* @r1 @r1) (* @r2 @r2))) #) (@_loop (* 0.4 @r1) (* 0.3 @r2 (sin {r @r1}))) (+ @r1 @r2)))""",
)  # fmt: skip
_add(
    "recursion", ANY, 10,
    "(let @_down ((@c1 {c})) (if (<= @c1 0) {T} (let ((@T1 (@_down (- @c1 1)))) {T~ @T1 @c1})))",
    """(let @_down ((@c1 {c.}) (@A1 {A}))
         (if (<= @c1 0) {T @A1} (let ((@T1 (@_down (- @c1 1) {A~ @A1}))) {T~ @T1 @A1})))""",
    """(let @_down ((@c1 {c.}) (@r1 {r.}))
         (if (<= @c1 0) {T @r1}
             (let* ((@T1 (@_down (- @c1 1) {r~ @r1})) (@T2 (@_down (- @c1 2) @r1))) {T~ @T1 @T2})))""",
    """(letrec ((@_ping (lambda (@c1 @T1) (if (<= @c1 0) @T1 (@_pong (- @c1 1) {A~ @T1}))))
                (@_pong (lambda (@c2 @A1) (if (<= @c2 0) {T @A1} (@_ping (- @c2 1) {T~ @A1})))))
         (@_ping {c.} {T}))""",
    """(let ()
         (define (@_ping @c1 @r1) (if (<= @c1 0) {T @r1} (@_pong (- @c1 1) {r~ @r1})))
         (define (@_pong @c2 @r2) (let ((@T1 (@_ping (- @c2 1) @r2))) {T~ @T1 @r2}))
         (@_ping {c.} {r.}))""",
    others=ANY,
)  # fmt: skip

# Closures

_add("", "g", 10, "(lambda (@r1) {r @r1})")
_add(
    "", "g", 4,
    "(compose {g} {g})", "(let ((@g1 {g})) (lambda (@r1) (@g1 (sin (@g1 @r1)))))", "(wave {r} {r})",
    "((lambda (@A1) (lambda (@r1) {r @A1 @r1})) {A})", others=ANY,
)  # fmt: skip
_add(
    "closures", ANY, 5,
    "(let ((@_f (lambda (@A1) {T @A1}))) (if {b.} (@_f {A}) (@_f {A.})))",
    "(let ((@_f (lambda (@T1) {T~ @T1}))) (@_f (@_f {T})))",
    "((if {b} (lambda (@A1) {T @A1}) (lambda (@A2) {T @A2})) {A})",
    "(if-procedure {b} (lambda () {T}) (lambda () {T}))",
    "(((lambda (@A1) (lambda (@r1) {T @A1 @r1})) {A}) {r})",
    "((lambda (@_k) (@_k {A})) (lambda (@A1) {T @A1}))",
    others=ANY,
)  # fmt: skip
_add("closures", "r", 4, "({g} {r})", "({g} {r})", "(fold (lambda (@r1 @g1) (@g1 @r1)) {r} (list {g} {g}))")
_add(
    "closures", "r", 1,
    """(let ((@_make (lambda (@r1) (lambda (@r2) {r^ @r1 @r2})))) ((plus (@_make {r}) (@_make {r.})) {r.}))""",
    """(let ((@_make (lambda (@r1) (lambda (@r2) {r^ @r1 @r2})))) ((zero (@_make {r.})) {r}))""",
    "((*j-inverse (*j {g})) {r})", "((primal (j* {g})) {r})",
)  # fmt: skip

# Shapes that only run time knows

_add("", "u", 8, "(if {b} {r} {p})", "(if {b} '() {u})", "(if {b} {u} 'none)", "{r}", "{p}")
_add(
    "unions", ANY, 6,
    """(let ((@u1 {u}))
         (cond ((real? @u1) (let ((@r1 @u1)) {T @r1})) ((pair? @u1) (let ((@p1 @u1)) {T @p1})) (else {T.})))""",
    "(let ((@_either (if {b} {A} #f))) (if @_either (let ((@A1 @_either)) {T @A1}) {T}))",
    """(let ((@_either (if {b} (list {A}) {r})))
         (if (real? @_either) (let ((@r1 @_either)) {T @r1}) (let (((list @A1) @_either)) {T @A1})))""",
    others=DATA + "gg",
)  # fmt: skip
_add(
    "", "l", 9,
    "(orbit {c} {r})", "(cons {r} {l})", "(map (lambda (@r1) {r @r1}) {l})", "(append {l} (list {r}))", "(reverse {l})",
    "(filter (lambda (@r1) {b @r1}) {l})", "(map-n (lambda (@c1) {r @c1}) {c})", "(map car {a})",
    "(map2 (lambda (@r1 @r2) {r @r1 @r2}) {l} {l})", "(map-reals sin {l})", "(cdr (cons 1 {l}))", "{q}",
)  # fmt: skip
_add("", "a", 9, "(cons {p} {a})", "(map (lambda (@r1) {p @r1}) {l})", "(map (lambda (@p1) {p @p1}) {a})")
_add("", "a", 2, "'((0.1 . 0.9) (-0.4 . 0.3) (0.7 . 0.2) (0.5 . -0.6) (0.8 . 0.1) (-0.2 . -0.3) (0.6 . 0.4) (1 . 0))")
_add(
    "lists", ANY, 5,
    "(fold (lambda (@T1 @r1) {T~ @T1 @r1}) {T.} {l})", "((reduce (lambda (@p1 @T1) {T~ @T1 @p1}) {T.}) {a})",
    "(let ((@l1 {l})) (if (null? @l1) {T.} (let (((cons @r1 @l2) @l1)) {T @r1 @l2})))",
    "(list-ref (list {T} {T} {T.}) (modulo {c.} 3))", "(last (map-n (lambda (@c1) {T @c1}) (+ 1 {c.})))",
)  # fmt: skip
_add("", "t", 9, "(grow {c} {r})", "(cons {t} {t.})", "(cons {r} {t})", "(map-tree (lambda (@r1) {r @r1}) {t})", "{r}")
_add("trees", "r", 5, "{t>}", "(let ((@t1 {t})) (if (pair? @t1) (let (((cons @t2 @t3) @t1)) {r @t2 @t3}) @t1))")

# Records

_add(
    "", "e", 8,
    "(record (k {r}) (name 'n) (at {p}))", "(record-with {e} (k {r}))", "(record-with {e.} (k {r}) (at {p}))",
    "(let ((@e1 {e})) (record-with @e1 (at (cons (field @e1 'k) {r @e1}))))", "(unflatten {e.} (array {r} {r.} {r.}))",
)  # fmt: skip
_add(
    "records", ANY, 8,
    "(field (record (b {A}) (a {T})) 'a)", "(let (((record (k @r1) (at @p1)) {e})) {T @r1 @p1})",
    "((lambda (@r1 (record (z (record (y @A1))))) {T @r1 @A1}) {r.} (record (z (record (y {A}) (x {r.})))))",
    "(field (record-with (record (a {A.}) (b {r})) (a {T})) 'a)", "(field (record (a {T}) (b {T})) (if {b} 'a 'b))",
    "(field (if {b} (record (a {T}) (b {A.})) (record (c {r.}) (b {A}) (a {T.}))) 'a)",
    "(field (iterate {c.} (lambda (@_inner) (record (a {T.}) (inner @_inner))) (record (a {T}))) 'a)",
    "(field (last (map-n (lambda (@c1) (record (a {T @c1}) (b {r.}))) (+ 1 {c.}))) 'a)",
    others=ANY,
)  # fmt: skip

# Effects

_add("effects", "r", 1.5, "(write-real {r})")
_add("effects input", "r", 1.5, "(* (read-real) {r})")
_add(
    "effects", DATA, 4, "(write {T})", "(begin (print 'at {A}) {T})", "(begin (when {b} (write {r.})) {T})", others=DATA
)
_add("errors", ANY, 2, '(if (and {b} {b.}) (error "stopped at" {r.}) {T})')
_add("errors", "r", 1, "(+ {r} (car (if {b} {p.} 'none)))", "(+ {r} (cond ({b} {r.}) ({b.} 1)))")
_add("errors", "i", 8, "(+ {i} 1)", "(* 2 {i})", "(- {i} 1)")

# Arrays

_add(
    "arrays", "r", 9,
    "(/ (array-sum {v}) n)", "(/ (dot {v} {v}) n)", "(logsumexp {v})", "(array-ref {v} {i})",
    "(array-max (+ {v} (* # (ramp n))))", "(array-min (+ {v} (* # (ramp n))))",
    "(/ (sum-n n (lambda (@i1) {r* @i1})) n)", "(/ (sum-n n (lambda (@i1) {r* @i1})) n)",
    "(/ (sum-n n (lambda (@i1) {r* @i1})) n)", "(/ (sum-n (+ {i} 1) (lambda (@i1) {r* @i1})) n)",
    "(/ (sum-n n (lambda (@i1) (array-ref (if (even? @i1) {v*} {v.}) @i1))) n)",
    "(/ (sum-n (- n 1) (lambda (@i1) (* (array-ref {v.} (+ @i1 1)) {r* @i1}))) n)",
)  # fmt: skip
_add(
    "arrays", FIXED, 1.5,
    "(array-fold (lambda (@T1 @r1) {T*~ @T1 @r1}) {T.} {v})",
    "(let @_up ((@i1 0) (@T1 {T.})) (if (< @i1 n) (@_up (+ @i1 2) {T*~ @T1 @i1}) @T1))",
)  # fmt: skip
# Exact ties, whose slope is shared, and arrays that are picked, captured or empty.
_add(
    "arrays", "r", 1.5,
    "(array-max (make-array n {r}))", "(let ((@v1 (+ {v} (* # (ramp n))))) (array-min (array-append @v1 @v1)))",
    "(let ((@v1 {v})) (* (array-ref @v1 {i.}) (/ (sum-n n (lambda (@i1) (array-ref (if {b @i1} @v1 {v.}) @i1))) n)))",
    "(let ((@v1 {v})) ((if {b.} (lambda (@i1) (array-ref @v1 @i1)) (lambda (@i2) {r @i2})) {i}))",
    "(let ((@i1 {i})) (+ {r.} (array-sum (array-slice {v} @i1 @i1))))",
    "(let ((@_rows (map-n (lambda (@c1) {v @c1}) (+ 1 {c.})))) (* (array-ref (last @_rows) {i}) {r}))",
)  # fmt: skip
_add("arrays", "b", 2, "(< {i} 2)", "(= {i} {i})", "(even? {i})")
_add(
    "",
    "i",
    3,
    "(- n 1 {i})",
    "(modulo (* 3 {i}) n)",
    "(quotient {i} 2)",
    "(min (+ {i} 1) (- n 1))",
    "(max 0 (- {i} 1))",
)
_add("", "j", 3, "(- w 1 {j})", "(modulo {i} w)")
_add(
    "", "vvkm", 7,
    "(+ {T} {T})", "(* {T} {T})", "(- {T} {r})", "(* {r} {T})", "(/ {T} (+ 2 (cos {T})))", "(tanh {T})", "(sin {T})",
    "(exp {T~})", "(sigmoid {T})", "(sqrt (+ 1 (sqr {T})))", "(log (+ 1.5 (cos {T})))", "(max {T} #)", "(- {T})",
    "(abs (+ {T} #))", "(expt {T} 2)", "(hypot {T} (+ 2 (sin {r})))", "(let ((@T1 {T})) (* @T1 {T @T1}))",
)  # fmt: skip
_add(
    "", "v", 10,
    "(array-build n (lambda (@i1) {r* @i1}))", "(array-build n (lambda (@i1) {r* @i1}))", "(make-array n {r})",
    "(let ((@v1 {v})) (array-build n (lambda (@i1) (if (= @i1 0) {r.} (array-ref @v1 (- @i1 1))))))",
    "(let ((@v1 {v})) (array-build n (lambda (@i1) (- (array-ref @v1 (modulo (+ @i1 1) n)) (* {r* @i1}"
    " (array-ref @v1 (max 0 (- @i1 2))) (if (< @i1 (- n 1)) (array-ref @v1 (+ @i1 1)) {r.}))))))",
    "(array-map (lambda (@r1) {r* @r1}) {v})", "(array-map (lambda (@r1 @r2) {r* @r1 @r2}) {v} {v})",
    "(array-set {v} {i} {r})", "(let ((@v1 {v})) (+ (array-set @v1 {i} {r @v1}) @v1))",
    "(let* ((@v1 {v}) (@v2 (array-set @v1 {i.} {r}))) {v @v1 @v2})",
    "(let ((@v1 {v}) (@i1 {i})) (array-append (array-slice @v1 @i1 n) (array-slice {v} 0 @i1)))",
    "(array-scan (lambda (@r1 @r2) {r*~ @r1 @r2}) {r.} {v})",
    "(let @_fill ((@i1 0) (@v1 {v})) (if (< @i1 n) (@_fill (+ @i1 1) (array-set @v1 @i1 {r*~ @v1 @i1})) @v1))",
    "(sum-n (+ 1 {c.}) (lambda (@c1) {v @c1}))", "(car {o})",
)  # fmt: skip
_add("lists", "v", 0.5, "(list->array (map sin (array->list {v})))")
_add("", "o", 8, "(cons {v} {r})", "(let (((cons @v1 @r1) {o})) (cons (array-set @v1 {i.} @r1) {r @v1}))")
_add(
    "", "z", 8,
    "(array-append {z} (array {r}))", "(array-append {z} {v.})", "(array-slice {v} 0 {i})", "(* {r} {z})", "{v}",
    "(array-build {c} (lambda (@c1) {r @c1}))", "(let ((@z1 {z})) (* @z1 (sin @z1)))",
)  # fmt: skip

_add(
    "matrices", "r", 6,
    "(/ (array-sum {m}) n)", "(array-ref {m} {i} {j})", "(array-ref {k} {j})", "(sum-n w (lambda (@j1) {r @j1}))",
    "(dot {k} {k})", "(logsumexp {m})",
    "(/ (sum-n n (lambda (@i1) (sum-n w (lambda (@j1) (* (array-ref {m.} @i1 @j1) {r* @i1 @j1}))))) n)",
)  # fmt: skip
_add(
    "matrices", "v", 6,
    "(matmul {m} {k})", "(array-column {m} {j})", "(array-sum-along 1 {m})", "(array-map (lambda (@k1) {r* @k1}) {m})",
    "(array-max-along 1 (+ {m} (* # (ramp w))))", "(sum-n w (lambda (@j1) {v @j1}))",
)  # fmt: skip
_add(
    "", "k", 8,
    "(array-ref {m} {i})", "(array-build w (lambda (@j1) {r @j1}))", "(/ (array-sum-along 0 {m}) n)",
    "(/ (sum-n n (lambda (@i1) {k* @i1})) n)", "(/ (matmul (transpose {m}) {v}) n)", "(array-set {k} {j} {r})",
)  # fmt: skip
_add(
    "", "m", 8,
    "(* {m} {k})", "(outer {v} {k})", "(array-build n (lambda (@i1) {k* @i1}))", "(array-set {m} {i} {k})",
    "(array-set {m} {i} {j} {r})", "(matmul {m} (outer {k} {k.}))", "(+ {m} (array-reshape {v} (list n 1)))",
    "(let @_fill ((@i1 0) (@m1 {m})) (if (< @i1 n) (@_fill (+ @i1 1) (array-set @m1 @i1 {k*~ @m1})) @m1))",
    "(transpose (array-build w (lambda (@j1) {v @j1})))", "(array-reshape (transpose {m}) (list n w))",
)  # fmt: skip
# Through three axes.
_add(
    "", "m", 1,
    "(array-sum-along 0 (array-build (+ 1 {c.}) (lambda (@c1) {m @c1})))", "(array-sum-along 2 (outer3 {m} {k}))",
    "(array-ref (array-set (array {m} {m.}) 1 {i.} {k}) (modulo {c.} 2))",
)  # fmt: skip
_add("", "s", 1, "(+ (diagonal (+ 1 (sqr {k}))) (let ((@k1 {k})) (outer @k1 @k1)))")
_add("matrices algebra", "r", 6, "(atan (det {s}))", "(log-det {s})", "(array-sum (cholesky {s}))")
_add("matrices algebra", "k", 12, "(solve {s} {k})", "(diagonal (inverse {s}))")
_add("matrices algebra", "k", 4, "(solve-lower {s} {k})", "(solve-upper {s} {k})", "(cholesky-solve {s} {k})")
_add("matrices algebra", "k", 4, "(lu-solve (lu {s}) {k})", "(matmul {k} {s})")
# Each matrix is exactly singular, or clearly indefinite. Rounding would decide for one that is only nearly so.
_FAILURES = (
    "(array-sum (cholesky (- {s})))", "(array-sum (cholesky (array-set {s} (- w 1) (- w 1) -1)))",
    "(array-sum (solve (* 0 {s}) {k}))", "(array-sum (inverse (array-set {s} {j} (make-array w 0))))",
)  # fmt: skip
_add("matrices failures", "r", 12, *[f"(if {{b}} {text} {{r}})" for text in _FAILURES])
_add(
    "matrices failures", DATA, 20,
    *[f"(attempt (lambda () (let ((@r1 (if {{b}} {text} {{r}}))) {{T @r1}})) (lambda () {{T}}))" for text in _FAILURES],
    "(attempt (lambda () {T}) (lambda () {T}))",
)  # fmt: skip
# At full size, these call BLAS.
_add(
    "matrices large",
    "m",
    30,
    "(matmul {m} (/ (outer {k} {k.}) w))",
    "(matmul {m} (/ (matmul (transpose {m}) {m.}) n w))",
)
_add("matrices large", "r", 30, "(/ (array-sum (sin (/ (matmul (transpose {m}) {m}) n))) w)")
_add("large", "r", 12, "(/ (array-sum (sin (* {v} (exp {v~})))) n)")

# Derivatives. A function of a fixed shape has some curvature of its own, so that deep derivatives are seldom zero.

_add(
    "forward", "r", 9,
    "((derivative (lambda (@r1) (sin (* @r1 {r' @r1})))) {r.})", "((derivative (lambda (@r1) {r' @r1})) {r})",
    "(((derivative (lambda (@r1) (lambda (@r2) {r' @r1 @r2}))) {r.}) {r.})",
    """(let ((@_make (lambda (@r1) (lambda (@r2) {r'^ @r1 @r2}))))
         (tangent ((bundle (@_make {r.}) (@_make {r.})) (j* {r}))))""",
)  # fmt: skip
_add("forward closures", "g", 5, "(derivative {g'})")
_add("forward", DATA, 3, "((derivative (lambda (@r1) {T' @r1})) {r})")
_add(
    "forward", DATA, 5,
    "(cdr ((jvp (lambda (@A1) {T' @A1})) {A} {A.}))",
    """(let* ((@_both ((j* (lambda (@A1) {T' @A1})) (bundle {A} {A.}))) (@T1 (primal @_both)) (@T2 (tangent @_both)))
         {T. @T1 @T2})""",
    others=FIXED,
)  # fmt: skip
_add("forward", DATA, 1, "(let ((@A1 {A})) (cdr ((jvp (lambda (@A2) {T' @A2})) @A1 (plus @A1 @A1))))", others=DATA)
_add("forward", FIXED, 0.5, "(tangent (plus (bundle {T} {T}) (j* {T.})))")
_add("forward repeating", "rpqqqk", 3, "((gradient-F (lambda (@T1) {r' @T1})) {T})")
_add(
    "forward", "q", 3,
    "(cdr ((jvp-many (lambda (@A1) {r' @A1})) {A} (list {A.} {A.} {A.} {A.})))", others="rpq",
)  # fmt: skip

_add(
    "reverse", "r", 7,
    "((derivative-R (lambda (@r1) (sin (* @r1 {r' @r1})))) {r.})", "((derivative-R (lambda (@r1) {r' @r1})) {r})",
    """(let* ((@r1 {r}) ((cons @r3 @_back) ((*j (lambda (@r2) (* @r1 {r'^ @r1 @r2}))) (*j {r.})))
              ((cons @_df @r4) (@_back {r.})))
         (+ (@_df @r3) @r4))""",
)  # fmt: skip
_add("reverse closures", "g", 5, "(derivative-R {g'})", "(cdr ((vjp {g'}) {r}))")
_add("reverse", DATA, 6, "((gradient (lambda (@T1) {r' @T1})) {T})")
_add(
    "reverse", DATA, 4,
    "((cdr ((vjp (lambda (@T1) {A' @T1})) {T})) {A.})",
    "(let (((cons @A1 @_back) ((vjp (lambda (@T1) {A' @T1})) {T.}))) (plus (@_back @A1) (@_back {A})))",
    "(let (((cons @A1 @_back) ((*j (lambda (@T1) {A' @T1})) (*j {T})))) (cdr (@_back {A. @A1})))",
    others=FIXED,
)  # fmt: skip
_add("reverse", DATA, 1, "(let (((cons @A1 @_back) ((vjp (lambda (@T1) {A' @T1})) {T}))) (@_back @A1))", others=DATA)
_add(
    "reverse",
    "r",
    2,
    "(let (((cons @r1 @A1) ((value-and-gradient (lambda (@A2) {r' @A2})) {A}))) {r. @r1 @A1})",
    others=DATA,
)
_add("forward reverse", FIXED, 2, "((hvp (lambda (@T1) (sin {r'' @T1}))) {T} {T.})")
_add("forward reverse repeating", "q", 2, "(second ((hessian (lambda (@q1) (sin {r'' @q1}))) {q}))")
# So many directions that they go in lanes, or in several passes.
_add(
    "forward repeating loops", "q", 6,
    "((gradient-F (lambda (@q1) (iterate {c.} (lambda (@r1) {r'~ @r1 @q1}) {r'. @q1}))) {q})",
    """(let (((cons* @_first @_second @_third @_fourth @q3)
              ((gradient-F (lambda (@_all) (fold (lambda (@r1 @r2) {r'~ @r1 @r2}) 0.1 @_all))) (append {q} {q}))))
         @q3)""",
)  # fmt: skip
_add("forward reverse repeating arrays", "v", 1, "(array-ref ((hessian (lambda (@v1) {r''* @v1})) {v.}) {i.})")
_add("forward repeating arrays", "v", 1, "(array-ref ((jacobian-F (lambda (@v1) {v'* @v1})) {v}) {i.})")
_add("reverse repeating", "p", 2, "(car ((jacobian-R (lambda (@p1) {p' @p1})) {p}))")

_add("taylor", "r", 10, "(last ((taylor (lambda (@r1) (sin {r' @r1})) {c.}) {r}))")
_add("taylor", FIXED, 4, "(third ((jet (lambda (@A1) {T' @A1})) (list {A} {A.} {A.})))", others=FIXED)

# Every rule is the true derivative, so that finite differences can judge it. An opaque procedure has no other.

_add("rules", "r", 7, "(opaque-sin {r})", "(opaque-exp {r~})", "(opaque-product {r} {r})")
_add(
    "rules", FIXED, 6,
    "(let ((@_f (lambda (@A1) {T @A1}))) ((custom-jvp @_f (jvp @_f)) {A}))",
    "(let ((@_f (lambda (@A1) {T @A1}))) ((custom-vjp @_f (vjp @_f)) {A}))",
    others=FIXED,
)  # fmt: skip
_add("implicit repeating", "k", 8, "(let ((@k1 {k})) (fixed-point (lambda (@k2) (* 0.4 (cos (+ @k1 @k2)))) {k.}))")
_add("checkpoints", ANY, 9, "((checkpoint (lambda (@A1) {T @A1})) {A})", others=ANY)
_add("checkpoints", DATA, 2, "(iterate-checkpointed (* 6 {c.}) (lambda (@T1) {T*~ @T1}) {T})")
_add(
    "implicit repeating", "r", 8,
    "(let ((@r1 {r})) (fixed-point (lambda (@r2) (* 0.4 (cos (+ @r1 @r2)))) {r.}))",
    """(let ((@r1 (atan {r})))
         (implicit-root (lambda (@r2) (- (sinh @r2) @r1)) (lambda (@_f @_start) (log (+ @r1 (hypot @r1 1)))) 0))""",
)  # fmt: skip

# Whole programs whose work is in step with n, however they update or capture an array. `@g1` reads an element.

_STEP = "(let ((@g1 (reader @_a (- @_i 1))) (@g2 (reader @_a (* 7 @_i)))) {r!~ @g1 @g2})"
_UPDATES = (
    f"(array-set @_a @_i {_STEP})",
    f"(array-set @_a (modulo (* 11 @_i) n) {_STEP})",
    f"(if (even? @_i) (array-set @_a @_i {_STEP}) @_a)",
    f"(array-set @_a @_i (/ (sum-n 3 (lambda (@_j) (let ((@_i (- @_i @_j))) {_STEP}))) 3))",
    f"""(let ((@_new (array-set @_a (- n 1 @_i) {_STEP})))
          (array-set @_new @_i ((reader @_a (* 5 @_i)) ((reader @_new 3) 1))))""",
    f"(let ((@_new (array-set @_a @_i {_STEP}))) (if (> ((reader @_new @_i) #) ((reader @_a (+ @_i 1)) 1)) @_new @_a))",
    f"((checkpoint (lambda (@_a) (array-set @_a @_i {_STEP}))) @_a)",
)  # fmt: skip
_SWEEPS = (
    "(let ((@_b (upward 0 n v (lambda (@_i @_a) $)))) (dot @_b (cos @_b)))",
    "(dot v (let @_down ((@_i (- n 1))) (if (< @_i 0) (sin v) (let ((@_a (@_down (- @_i 1)))) $))))",
    "(let @_up ((@_i 0) (@_a v)) (if (< @_i n) (+ (@_up (+ @_i 1) $) ((reader @_a (* 3 @_i)) x)) (dot @_a v)))",
    "(let ((@_a v)) (sum-n n (lambda (@_i) (let ((@_b $)) ((reader @_b @_i) ((reader @_b (* 3 @_i)) y))))))",
    """(sum (map (lambda (@_b) (dot @_b v))
                (upward 0 n (map-n (lambda (@_k) (sin (+ @_k v))) (min n 2))
                        (lambda (@_i @_all) (map (lambda (@_a) $) @_all)))))""",
    """(let ((@_all (upward 0 n (list v) (lambda (@_i @_all) (let ((@_a (car @_all))) (cons $ @_all))))))
         (+ (dot v (car @_all)) (sum (map (lambda (@_b) ((reader @_b 9) x)) @_all))))""",
)
LINEAR_PROGRAMS = [f"(/ {sweep.replace('$', update)} n)" for sweep in _SWEEPS for update in _UPDATES]
