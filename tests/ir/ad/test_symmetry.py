import pytest

# With n = 3, f is a x³ y⁴.
POWER = """
(define ((power a) (list x y))
  (let loop ((n (real 3)) (z y)) (if (zero? n) (* a z) (loop (- n 1) (* z {factor} y)))))
(define ((along g) p) (dot (g p) '(1 10)))
(define point (list (real 2) (real 3)))"""
# Its Hessian at the point is (972 1296) (1296 864).
PRODUCT = [972 + 12960, 1296 + 8640]
REVERSE_OVER_REVERSE = "((gradient-R (along (gradient-R (power 1)))) point)"


def program(expression, factor="x"):
    return POWER.format(factor=factor) + expression


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (REVERSE_OVER_REVERSE, PRODUCT),
        ("((gradient-R (lambda (p) (second ((gradient-R (power 1)) p)))) point)", [1296, 864]),
        ("((gradient-R (lambda (x) ((along (gradient-R (power 1))) (list x x)))) (real 2))", 43 * 6 * 32),
        ("((gradient-R (lambda (a) ((along (gradient-R (power a))) point))) (real 5))", 972 + 8640),
        ("((gradient-R (lambda (x) ((along (gradient-R (power x))) (list x 3)))) (real 2))", 2916 + 34560),
        ("((gradient-R (along (gradient-R (along (gradient-R (power 1)))))) point)", [156006, 84816]),
        ("((gradient-F (along (gradient-R (along (gradient-R (power 1)))))) point)", [156006, 84816]),
        ("((gradient-F (along (gradient-R (power 1)))) point)", PRODUCT),
    ],
)
def test_a_derivative_of_the_gradient_of_a_loop_is_that_of_the_formula(run, expression, expected):
    assert run(program(expression)) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(("seed", "expected"), [("2", [972 + 1944, 864 + 2592]), ("(first p)", [3888, 3456])])
def test_the_value_and_the_seed_have_their_shares_too(run, seed, expected):
    both = f"(lambda (p) (let (((cons y back) ((vjp (power 1)) p))) (+ y (first (back {seed})))))"
    assert run(program(f"((gradient-R {both}) point)")) == pytest.approx(expected, rel=1e-13)


def test_the_jacobian_of_a_gradient_that_was_stopped_is_not_symmetric(run):
    # The slopes are (0, 4 x³ y³), and only y moves in them.
    assert run(program(REVERSE_OVER_REVERSE, "(stop-gradient x)")) == pytest.approx([0, 8640], rel=1e-13)


def test_what_prints_runs_once(run):
    assert run.printed(program(REVERSE_OVER_REVERSE, "(write-real x)")) == ["2"] * 3


def test_the_adjoint_of_a_gradient_is_no_adjoint_of_an_adjoint(here):
    text = here("explain", "--emit", "ir", here.write("power.vlad", program(REVERSE_OVER_REVERSE))).stdout
    assert ".save.forward" in text
    assert ".save.save" not in text
