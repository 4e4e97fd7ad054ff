from tests.support.ir_text import assert_ir, assert_unchanged, transformed
from vlad.ir.passes.sink_loop_header import sink_loop_header


def looping(header, test):
    return f"""function f xlimit [hot]
                 x = loop 0.0
                   {header}
                   igo = < {test} xlimit
                   while igo
                   xnext = + x xy
                   next xnext
                 return xy"""


def test_what_the_test_does_not_need_moves_to_the_body_and_to_after_the_loop():
    assert_ir(
        transformed(sink_loop_header, looping("xy = exp x", "x"), (3.0,), (-1.0,)),
        """function f xlimit [hot]
             x = loop 0.0
               igo = < x xlimit
               while igo
               xinside = exp x
               xnext = + x xinside
               next xnext
             xafter = exp x
             return xafter""",
    )


def test_what_the_test_needs_stays():
    assert_unchanged(sink_loop_header, looping("xy = exp x", "xy"), (3.0,))


def test_an_effect_stays_with_what_it_needs():
    assert_unchanged(sink_loop_header, looping("xy = exp x\n host write xy", "x"), (3.0,))
