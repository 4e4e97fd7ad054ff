from tests.support.ir_text import loops, parse
from vlad.ir.analysis.packs import Pack, with_packs


def packs_in(step):
    (loop,) = loops(
        parse(f"""function f xstart xp xq
                    x = loop xstart
                      igo = < x 9.0
                      while igo
                      {step}
                      next xnext
                    return x""")
    )
    steps = with_packs(loop)
    return steps and [step.name for step in steps if isinstance(step, Pack)]


def terms(second="xq", divide="/"):
    return f"""xa = - x xp
               xb = * xa xp
               xc = {divide} xb x
               xd = - x {second}
               xe = * xq xd
               xf = {divide} xe x
               xnext = + xc xf"""


def test_the_like_terms_of_a_sum_are_packed_whatever_the_order_of_their_factors():
    assert packs_in(terms()) == ["-", "*", "/"]


def test_a_term_that_waits_for_the_other_is_not_packed_with_it():
    assert packs_in(terms(second="xc")) is None


def test_a_loop_with_no_division_to_spare_is_left_to_llvm():
    assert packs_in(terms(divide="*")) is None


def test_so_is_one_whose_work_is_mostly_in_no_pack():
    chain = "".join(f"\nxs{k + 1} = * xs{k} x" for k in range(9))
    assert packs_in(terms().replace("xnext", "xs0") + chain + "\nxnext = copy xs9") is None
