from tests.support.ir_text import assert_ir, assert_unchanged, checked, guarded, on_body, transformed
from vlad.ir.passes.hoist_guards import hoist_guards

hoist = on_body(hoist_guards)


def test_a_guard_of_equal_lengths_moves_to_just_after_the_later_length_is_known():
    text = f"""function f in xm
                 im = to_length xm
                 ra = zeros in
                 isame = ieq in im
                 {guarded("isame")}
                 return ra"""
    assert_ir(
        transformed(hoist, text, (2, 2.0), (2, 3.0)),
        f"""function f in xm
              im = to_length xm
              isame = ieq in im
              {guarded("isame")}
              ra = zeros in
              return ra""",
    )


def test_a_check_that_reports_an_error_stays_behind_earlier_output():
    text = f"""function f in im
                 host write 1.0
                 isame = ieq in im
                 {checked("isame")}
                 return"""
    assert_unchanged(hoist, text, (2, 2), (2, 3))


def test_a_guard_stays_in_its_arm():
    text = f"""function f itaken in im
                 if itaken
                   isame = ieq in im
                   {guarded("isame")}
                   yield
                 else
                   yield
                 return"""
    assert_unchanged(hoist, text, (0, 2, 3))
