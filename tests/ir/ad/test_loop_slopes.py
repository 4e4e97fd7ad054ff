import math

import pytest

from tests.support.ir_derivatives import assert_jacobian, by_differences, by_reverse
from tests.support.ir_text import census, parse
from vlad.compiler.pipeline import SIMPLIFIER
from vlad.ir import nodes as ir
from vlad.ir.ad.reverse import Mode, reverse


def looping(parameters, step, more=""):
    return parse(f"""function f xstart {parameters}
                       i x = loop 0 xstart
                         xseen = cos x
                         igo = slt i 3
                         while igo
                         {step}
                         inext = iadd i 1
                         next inext xnext
                       return x xseen
                     {more}""")


def adjoint_of(function, careful=False):
    return reverse(function, (1 << len(function.parameters)) - 1, 0b11, Mode(SIMPLIFIER.simplify, careful))


def has_tape(function, careful=False):
    return bool(census(adjoint_of(function, careful).back)[ir.While])


BRANCH = "ineg = < x 0.0\n xnext = if ineg\n yield xa\n else\n xb = * x x\n xc = - xb xa\n yield xc"
INNER = "ij xnext = loop 0 x\n ion = slt ij i\n while ion\n xb = * xnext xa\n ik = iadd ij 1\n next ik xb"
CALLEE = "function g xu xv {}\n xw = * xu xv\n return xw"


@pytest.mark.parametrize("step", ["xnext = * x xa", "xnext = copy xa", BRANCH, INNER, "xnext = call g x xa"])
def test_a_loop_with_few_inputs_has_its_jacobian_and_no_backward_loop(step):
    function = looping("xa", step, CALLEE.format(""))
    assert not has_tape(function)
    assert not census(adjoint_of(function).save)[ir.Box]
    assert_jacobian(by_reverse(function, 0.7, 1.3), by_differences(function, 0.7, 1.3))


def test_careful_derivatives_keep_the_tape():
    assert has_tape(looping("xa", "xnext = * x xa"), careful=True)


def test_a_loop_that_reads_a_varied_array_or_passes_a_checkpoint_keeps_its_tape():
    assert has_tape(looping("ra", "xa = load ra i 3\n xnext = * x xa"))
    assert has_tape(looping("xa", "xnext = call g x xa", CALLEE.format("[checkpointed]")))


def test_a_loop_keeps_its_tape_if_many_inputs_go_through_much_arithmetic():
    steps = [f"xs{k + 1} = * xs{k} xp{k % 5}" for k in range(30)]
    step = "\n".join(["xs0 = copy x", *steps, "xnext = copy xs30"])
    assert has_tape(looping("xp0 xp1 xp2 xp3 xp4", step))


def test_many_directions_through_slow_steps_go_in_lanes():
    steps = [f"xs{k} = sin xt{k}\n xt{k + 1} = * xs{k} xp{k % 3}" for k in range(9)]
    function = looping("xp0 xp1 xp2", "\n".join(["xt0 = copy x", *steps, "xnext = copy xt9"]))
    assert census(adjoint_of(function).save)[ir.Parallel] == 1
    point = 0.7, 1.3, 1.5, 0.9
    assert_jacobian(by_reverse(function, *point), by_differences(function, *point))


def scaled(factors, after="x"):
    """The gradient, through a loop of unknown length, of x times each factor in turn."""
    return f"(gradient (lambda (x) (let ((x (array-fold * x #({' '.join(map(str, factors))})))) {after})))"


@pytest.mark.parametrize(
    ("factors", "after", "point", "slope"),
    [
        ([1e-10] * 40, "(log x)", 1e200, 1e-200),
        ([1e-10] * 35, "(* 1e100 x)", 1, 1e-250),
        ([1e-10] * 40 + [1e10] * 30, "x", 0, 1e-100),
        ([1e-10] * 32 + [1e10] * 30, "x", 1, 1e-20),
        ([1e10] * 40 + [1e-10] * 30, "x", 1e-200, 1e100),
        ([1e-10] * 40, "x", 1, 0),
    ],
)
def test_a_slope_is_not_lost_where_only_the_forward_product_leaves_the_range(run, factors, after, point, slope):
    assert run(f"({scaled(factors, after)} (real {point}))") == pytest.approx(slope, rel=1e-12, abs=0)


def test_a_solve_for_each_point_has_the_gradient_of_its_root(run):
    found = run("""
        (define (root a)
          (let newton ((x (* 2 (+ a 1)))) (if (< (abs (- (sqr x) a)) 1e-14) x (newton (/ (+ x (/ a x)) 2)))))
        ((gradient (lambda (p q) (sum-n (real 20) (lambda (i) (root (+ p (* q i))))))) 0.5 0.25)""")
    slopes = [0.5 / math.sqrt(0.5 + 0.25 * i) for i in range(20)]
    assert found == pytest.approx((sum(slopes), sum(i * slope for i, slope in enumerate(slopes))), rel=1e-10)


def test_a_hessian_goes_through_slopes_twice(run):
    f = "(lambda ((list x p)) (iterate (real 5) (lambda (x) (* p x)) x))"
    rows = run(f"(map (lambda (pick) ((gradient (lambda (v) (pick ((gradient {f}) v)))) '(3 2))) (list first second))")
    assert rows == [[0, 5 * 2**4], [5 * 2**4, 20 * 3 * 2**3]]
