from tests.support.ir_interpreter import outcome
from tests.support.ir_text import assert_ir, census, transformed
from vlad.ir.checker import Property
from vlad.ir.passes.strip_ad_markers import strip_ad_markers


def stripped(text, *inputs):
    return transformed(strip_ad_markers, text, *inputs, gives=Property.NO_AD_MARKERS)


def test_a_stopped_gradient_and_a_checkpoint_leave_no_trace():
    text = """function f x
                xstopped = stop_gradient x
                xy = call g xstopped
                return xy
              function g x [checkpointed]
                xy = sin x
                return xy"""
    assert_ir(
        stripped(text, (1.0,)),
        """function f x [ad_done]
             xy = call g x
             return xy
           function g x [ad_done]
             xy = sin x
             return xy""",
    )


def test_a_sensitivity_of_one_element_is_never_written_out():
    text = """function f rsum i in x
                rzeros = zeros in
                rone = scatter_add rzeros i in x
                rsparse = mark_sparse rone
                rtotal = deep_add rsum rsparse
                return rtotal"""
    assert census(stripped(text, ([1.0, 2.0], 1, 2, 5.0)))["one_hot"] == 1


def muting(body):
    return f"""function f
                 call quiet 1.0
                 call say 2.0
                 return
               function quiet x [muted]
                 call say x
                 {body}
               function say x
                 host write x
                 return"""


def test_what_a_muted_function_calls_is_silent_there_but_not_for_other_callers():
    assert outcome(stripped(muting("return"))).written == [2.0]


def test_an_error_is_not_muted():
    assert outcome(stripped(muting("host error\n return"))).stopped_by == "error"
