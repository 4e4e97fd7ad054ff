"""What each form and each primitive does, by topic. The prelude's names have theirs as comments in the prelude.

As there, a text starts with how the name is written. After a change: python -m vlad.manual > docs/reference.md
"""

from __future__ import annotations

from typing import Final

FORMS: Final[dict[str, dict[str, str]]] = {
    "Procedures and names": {
        "lambda": "(lambda (pattern ...) body ...) is a procedure. A pattern is a name, which fits anything; "
        "(cons p q), (cons* p ...) or (list p ...), which fits a value built that way; (record name ... (name p) ...), "
        "which fits a record that has those fields; or a literal with no array in "
        "it, which fits an equal value. The patterns are packed with cons*, as the arguments of a call are.",
        "λ": "(λ (pattern ...) body ...) is another name for lambda.",
        "define": "(define name value) names a value, and (define (name pattern ...) body ...) a procedure, which may "
        "be curried to any depth: (define ((scale a) x) (* a x)). At top level, a new definition reaches the "
        "procedures that already use the name.",
        "let": "(let ((pattern value) ...) body ...) evaluates each value, and binds the patterns for the body. "
        "(let name ((pattern value) ...) body ...) is a loop: calling name runs the body again on new values.",
        "let*": "(let* ((pattern value) ...) body ...) is a let in which each value sees the names bound before it.",
        "letrec": "(letrec ((name value) ...) body ...) binds names whose procedures may call one another, as the "
        "defines of a body do.",
        "letrec*": "(letrec* ((name value) ...) body ...) is another name for letrec.",
        "set!": "(set! name value) is an error, since there is no mutation. Bind a new name, or pass the value to a "
        "loop.",
    },
    "Control": {
        "if": "(if test yes no) is no when test is #f, and otherwise yes. It needs both arms.",
        "cond": "(cond (test body ...) ... (else body ...)) runs the first clause whose test is not #f; if there is "
        "none, that is an error. (test => f) calls f on the test's value, and (test) gives that value.",
        "case": "(case key ((datum ...) body ...) ... (else body ...)) runs the first clause that lists the value of "
        "key, and is void if none does. The data are reals or discrete values, and take no quote.",
        "and": "(and test ...) is #f as soon as a test is, and otherwise the value of the last. (and) is #t.",
        "or": "(or test ...) is the first value that is not #f, and evaluates no more after it. (or) is #f.",
        "when": "(when test body ...) runs the body if test is not #f, and is otherwise void.",
        "unless": "(unless test body ...) runs the body if test is #f, and is otherwise void.",
        "begin": "(begin form ...) runs the forms in order, and has the value of the last.",
        "quote": "(quote datum), or 'datum, is the datum itself: '(1 x) is the list of a real and a symbol.",
    },
    "Making records": {
        "record": "(record (name value) ...) is a record with those fields. The order of writing is that of "
        "evaluation, and makes no other difference. A name is a symbol or a string, and takes no quote.",
        "record-with": "(record-with r (name value) ...) is a copy of the record r with those fields replaced. A name "
        "that r lacks is an error.",
    },
    "At top level": {
        "include": '(include "name") loads name.vlad or name, once. It is sought beside the including file, then in '
        "each -I folder, the working folder and the installed prelude.",
        "declare-arguments": "(declare-arguments name count ...) makes a call by that name with any other number of "
        "written arguments an error. (declare-arguments name (listed p)) sends such a call to the procedure p, with "
        "its arguments as one list. Either follows the define, lasts until the name is defined again, and does not "
        "affect the procedure as a value.",
    },
}

PRIMITIVES: Final[dict[str, dict[str, str]]] = {
    "Arithmetic, on reals or on each element of arrays": {
        "+": "(+ x ...) is the sum. (+) is 0.",
        "-": "(- x y ...) is x less each of the others. (- x) is x negated.",
        "*": "(* x ...) is the product. (*) is 1.",
        "/": "(/ x y ...) is x divided by each of the others. (/ x) is 1/x, and (/ 1 0) is +inf.0.",
        "min": "(min x ...) is the least. Those that tie share the derivative equally, and a NaN is passed on.",
        "max": "(max x ...) is the greatest. Those that tie share the derivative equally, and a NaN is passed on.",
        "abs": "(abs x) is the absolute value. Its slope at 0 is 0.",
        "sign": "(sign x) is the sign of x: -1, 0 or 1. A NaN is passed on. Its slope is 0.",
        "sqrt": "(sqrt x) is the square root, or NaN below 0.",
        "cbrt": "(cbrt x) is the cube root, of a negative x too.",
        "exp": "(exp x) is e to the power x.",
        "log": "(log x) is the natural logarithm: -inf.0 at 0, and NaN below.",
        "expt": "(expt x y) is x to the power y. A negative x needs a whole y. Whole powers up to 16 and half powers "
        "below 8, of either sign, are made by products and a root, and so are quick and right to a few ulps.",
        "log1p": "(log1p x) is log(1 + x), accurate also where x is tiny.",
        "expm1": "(expm1 x) is exp(x) - 1, accurate also where x is tiny.",
        "logaddexp": "(logaddexp x y) is log(exp(x) + exp(y)), with no overflow and no loss of the smaller term.",
        "sigmoid": "(sigmoid x) is 1/(1 + exp(-x)), with accurate values and derivatives in both tails and near 0.",
        "log-sigmoid": "(log-sigmoid x) is the log of (sigmoid x), as accurately.",
        "softplus": "(softplus x) is log(1 + exp(x)), with accurate values and derivatives in both tails and near 0.",
        "hypot": "(hypot x y) is sqrt(x² + y²), without its overflow. Its gradient at the origin is 0.",
        "sin": "(sin x) is the sine of x radians.",
        "cos": "(cos x) is the cosine of x radians.",
        "tan": "(tan x) is the tangent of x radians.",
        "asin": "(asin x) is the angle from -π/2 to π/2 whose sine is x.",
        "acos": "(acos x) is the angle from 0 to π whose cosine is x.",
        "atan": "(atan x) is the angle from -π/2 to π/2 whose tangent is x. (atan y x) is the angle of the point "
        "(x, y), from -π to π.",
        "sinh": "(sinh x) is the hyperbolic sine.",
        "cosh": "(cosh x) is the hyperbolic cosine.",
        "tanh": "(tanh x) is the hyperbolic tangent.",
        "asinh": "(asinh x) is the real whose sinh is x.",
        "acosh": "(acosh x) is the real, 0 or more, whose cosh is x. It is NaN below 1.",
        "atanh": "(atanh x) is the real whose tanh is x: infinite at -1 and 1, and NaN beyond.",
        "erf": "(erf x) is the error function.",
        "erfc": "(erfc x) is 1 - erf(x), accurate also where x is large.",
        "lgamma": "(lgamma x) is the logarithm of the gamma function's magnitude.",
        "floor": "(floor x) is the greatest whole real that is not above x. Its slope is 0.",
        "ceiling": "(ceiling x) is the least whole real that is not below x. Its slope is 0.",
        "round": "(round x) is the nearest whole real, and of two the even one. Its slope is 0.",
        "modulo": "(modulo a b) is a - b·floor(a/b), which has the sign of b.",
        "quotient": "(quotient a b) is a/b without its fraction. Its slope is 0.",
    },
    "Comparing reals": {
        "=": "(= x y ...) tells whether the reals are all equal. For other values see eq? and equal?.",
        "<": "(< x y ...) tells whether each real is less than the next.",
        ">": "(> x y ...) tells whether each real is greater than the next.",
        "<=": "(<= x y ...) tells whether each real is at most the next.",
        ">=": "(>= x y ...) tells whether each real is at least the next.",
        "zero?": "(zero? x) tells whether a real is 0.",
        "positive?": "(positive? x) tells whether a real is above 0.",
        "negative?": "(negative? x) tells whether a real is below 0.",
        "nan?": "(nan? x) tells whether a real is NaN, which = does not find equal even to itself.",
    },
    "Pairs and kinds": {
        "cons": "(cons a b) is the pair of a and b.",
        "cons*": "(cons* a ... z) is its arguments as a call packs them: (cons* 1 2 3) is (1 2 . 3).",
        "eq?": "(eq? a b) tells whether a and b are the same discrete value, or equal reals. For pairs and arrays "
        "see equal?.",
        "null?": "(null? x) tells whether x is the empty list.",
        "boolean?": "(boolean? x) tells whether x is #t or #f.",
        "real?": "(real? x) tells whether x is a real.",
        "pair?": "(pair? x) tells whether x is a pair, as every list but the empty one is.",
        "procedure?": "(procedure? x) tells whether x can be called.",
        "symbol?": "(symbol? x) tells whether x is a symbol, such as 'left.",
        "string?": "(string? x) tells whether x is a string.",
        "array?": "(array? x) tells whether x is an array.",
    },
    "Reading records": {
        "field": "(field r name) is the value of a field of the record r. The name is a symbol or a string: "
        "(field r 'mass). One that r lacks is an error.",
        "record-names": "(record-names r) is the list of the names of a record, as sorted symbols. flatten takes the "
        "fields in that order.",
        "record?": "(record? x) tells whether x is a record.",
    },
    "Input and output": {
        "read-real": "(read-real) is the next real of standard input, where white space separates them.",
        "write-real": "(write-real x) prints a real on a line of its own, and returns it.",
        "write": "(write x) prints any value on a line of its own, and returns it.",
    },
    "The basis of differentiation": {
        "zero": "(zero x) is x with every real 0, also those that a procedure has captured.",
        "plus": "(plus x y) is the sum, real by real, of two values of one shape. It never broadcasts.",
        "bundle": "(bundle x dx) is x with the tangent dx, which has the same shape. A pair gives a pair of bundles, "
        "and a procedure its forward transform.",
        "primal": "(primal b) is the value in a bundle, without its tangent.",
        "tangent": "(tangent b) is the tangent in a bundle.",
        "forward?": "(forward? b) tells whether primal and tangent would accept b.",
        "j*": "(j* x) is (bundle x (zero x)). It gives forward mode: ((j* f) (bundle x dx)) is (f x), bundled with "
        "its derivative along dx.",
        "*j": "(*j x) transforms each procedure in x for reverse mode. ((*j f) (*j x)) is (cons (*j y) back), where y "
        "is (f x). (back dy) is (cons df dx): the sensitivities of what f captures, and of x.",
        "*j-inverse": "(*j-inverse x) undoes *j.",
        "stop-gradient": "(stop-gradient x) is x, held constant by every transform around it.",
    },
    "For programs written for Stalin∇": {
        "real": "(real x) is x, but the compiler treats it as unknown. No program needs it.",
        "if-procedure": "(if-procedure test yes no) calls (no) when test is #f, and otherwise (yes).",
        "perturb": "(perturb x) is x. Stalin∇ tags a tangent with it; here there are no tags.",
        "unperturb": "(unperturb x) is x. Stalin∇ takes the tag off a tangent with it; here there are no tags.",
        "sensitize": "(sensitize x) is x. Stalin∇ tags a sensitivity with it; here there are no tags.",
        "unsensitize": "(unsensitize x) is x. Stalin∇ takes the tag off a sensitivity with it; here there are no tags.",
    },
}
