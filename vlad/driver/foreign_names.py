"""What to write for a name from NumPy, JAX, SciPy, Python or Scheme.

Each answer is a name, or an expression in which a and b are vectors, m is a matrix, l is a list, x and y are reals,
n and k are counts, f is a procedure, and t is a test.
"""

from __future__ import annotations

from vlad.driver.spelling import plain


def _table(answers: dict[str, str]) -> dict[str, str]:
    """A key may be several names, with spaces between."""
    return {plain(name): answer for names, answer in answers.items() for name in names.split()}


ANSWERS = _table(
    {
        # Making arrays
        "zeros empty": "(make-array n 0)",
        "ones": "(make-array n 1)",
        "full": "(make-array n x)",
        "zeros_like empty_like": "(zero a)",
        "ones_like": "(+ (zero a) 1)",
        "full_like": "(+ (zero a) x)",
        "arange": "(array-build n identity)",
        "interp": "interpolate",
        "eye": "identity-matrix",
        "diag": "diagonal",
        "asarray": "list->array",
        "tolist": "array->list",
        "fromfunction": "array-build",
        "stack vstack": "(array a b)",
        "column_stack": "(transpose (array a b))",
        "concatenate concat hstack": "array-append",
        "loadtxt genfromtxt": "read-csv",
        # Shapes and elements
        "shape": "array-shape",
        "reshape": "array-reshape",
        "ndim": "(length (array-shape m))",
        "size": "(array-length (flatten m))",
        "ravel ravel_pytree": "flatten",
        "slice": "array-slice",
        "take": "(array-take a #(2 0))",
        "bincount segment_sum": "(array-add-at (make-array n 0) #(0 1 1) 1)",
        "flip": "(list->array (reverse (array->list a)))",
        "where": "(elementwise (lambda (x y) (if (> x 0) x y)) a b)",
        # Arithmetic
        "pow power ** ^": "expt",
        "square": "sqr",
        "maximum fmax": "max",
        "minimum fmin": "min",
        "clip clamp": "(min (max a x) y)",
        "relu": "(max a 0)",
        "add": "+",
        "subtract negative": "-",
        "multiply": "*",
        "divide true_divide reciprocal": "/",
        "mod modulus remainder %": "modulo",
        "// floor_divide": "(floor (/ x y))",
        "absolute fabs": "abs",
        "ceil": "ceiling",
        "rint": "round",
        "trunc truncate int": "(quotient x 1)",
        "ln": "log",
        "log2": "(/ (log x) (log 2))",
        "log10": "(/ (log x) (log 10))",
        "exp2": "(expt 2 x)",
        "sine": "sin",
        "cosine": "cos",
        "arcsin": "asin",
        "arccos": "acos",
        "arctan": "atan",
        "arctan2 atan2": "(atan y x)",
        "arcsinh": "asinh",
        "arccosh": "acosh",
        "arctanh": "atanh",
        "expit logistic": "sigmoid",
        "logit": "(log (/ x (- 1 x)))",
        "gammaln": "lgamma",
        "softmax": "(exp (- a (logsumexp a)))",
        "log_softmax": "(- a (logsumexp a))",
        "isnan": "nan?",
        "isfinite": "(< (abs x) +inf.0)",
        "isinf": "(= (abs x) +inf.0)",
        "inf infinity": "+inf.0",
        "nan": "+nan.0",
        "π": "pi",
        # Reductions
        "amax": "array-max",
        "amin": "array-min",
        "prod": "(array-fold * 1 a)",
        "cumsum": "(array-scan + 0 a)",
        "cumprod": "(array-scan * 1 a)",
        "average": "(mean a)",
        "var": "(mean (sqr (- a (mean a))))",
        "std": "(sqrt (mean (sqr (- a (mean a)))))",
        "argmax": "(array-argmax a)",
        "argmin": "(array-argmin a)",
        "sorted": "sort",
        "diff": "(let ((n (array-length a))) (- (array-slice a 1 n) (array-slice a 0 (- n 1))))",
        # Matrices
        "@": "matmul",
        "inner vdot": "dot",
        "norm": "magnitude",
        "inv": "inverse",
        "slogdet": "log-det",
        "eigvalsh": "(car (eigh m))",
        "svdvals": "(second (svd m))",
        "trace": "(array-sum (diagonal m))",
        # JAX
        "grad": "gradient",
        "value_and_grad": "value-and-gradient",
        "jacfwd": "jacobian-F",
        "jacrev": "jacobian-R",
        "vmap vectorize": "array-map",
        "fori_loop": "(fold f x (iota n))",
        "while_loop while": "(let loop ((x x)) (if (t x) (loop (f x)) x))",
        "tree_map": "map-reals",
        "remat": "checkpoint",
        "detach": "stop-gradient",
        "custom_root": "implicit-root",
        "normal randn": "(random-normal k n)",
        "uniform rand random": "(random-uniform k n)",
        # SciPy
        "solve_ivp": "odeint",
        "quad integrate": "nint",
        "dblquad": "nint2",
        "fsolve root": "newton",
        "brentq root_scalar fzero uniroot": "root-between",
        "curve_fit leastsq": "least-squares",
        # Python
        "def": "define",
        "import load require": "include",
        "for": "(map f l)",
        "elif": "cond",
        "==": "=",
        "!=": "(not (= x y))",
        "&& &": "and",
        "|| |": "or",
        "true": "#t",
        "false": "#f",
        "none nil null": "'()",
        "len": "length",
        "range": "iota",
        "reversed": "reverse",
        "zip": "(map2 cons l l)",
        # Scheme
        "cadr": "second",
        "caddr": "third",
        "cddr": "(cdr (cdr l))",
        "display": "print",
        "eqv?": "eq?",
        "for-each": "map",
        "number?": "real?",
        "make-vector": "make-array",
        "vector": "array",
        "vector-length": "array-length",
        "vector-ref": "array-ref",
    }
)

# After a dot, as in np.sum or a.T. Alone, each means something else here, or nothing.
QUALIFIED = _table(
    {
        "sum": "array-sum",
        "max": "array-max",
        "min": "array-min",
        "append": "array-append",
        "identity": "identity-matrix",
        "cond": "if",
        "e": "(exp 1)",
        "T": "transpose",
    }
)

# Names for which nothing short can be written. Without a line here, some would be taken for typos.
REMARKS = _table(
    {
        "jit": "none is needed, since hot code is compiled",
        "return": "the value of a body is that of its last expression",
        "gamma": "lgamma gives the log of the gamma function",
        "copy": "none is needed, since no value ever changes",
        "float float64 astype": "none is needed, since every number is a double",
        "exit quit": "a program ends after its last form, and the REPL at ,quit",
        "eig eigvals": "eigh takes a symmetric matrix, and vlad has nothing for any other",
        "einsum convolve": "vlad does not have it",
    }
)


def answer_to(name: str) -> str | None:
    """A name or an expression. Whatever comes before a last dot is taken for a module or an object."""
    qualifier, _, last = plain(name).rpartition(".")
    return (QUALIFIED.get(last) if qualifier else None) or ANSWERS.get(last)


def remark_on(name: str) -> str | None:
    return REMARKS.get(plain(name).rpartition(".")[2])
