from functools import partial

from tests.support.ir_interpreter import outcome
from tests.support.ir_text import TARGET, assert_unchanged, checked, transformed
from vlad.ir.attributes import Lanes, Threads
from vlad.ir.passes.schedule import schedule
from vlad.ir.traversal import reachable

A = [0.5 * k for k in range(20)]
run = partial(schedule, target=TARGET)


def summing(step="xmore = reduce_add xsum xe", count="in", attributes="[hot]"):
    return f"""function f ra in {attributes}
                 rbins = zeros in
                 i xsum = parallel 0 0.0 below {count}
                   x = load ra i in
                   xe = exp x
                   {step}
                   inext = iadd i 1
                   next inext xmore
                 return xsum rbins"""


def schedules(text, run=run):
    after = transformed(run, text, (A, 20))
    return {type(how): how for function in reachable(after) if (how := function.attributes.schedule)}


def test_a_costly_reduction_gets_threads_and_inside_them_lanes():
    found = schedules(summing())
    assert found[Threads].reductions == ("reduce_add",)
    assert found[Lanes].width % TARGET.register_width == 0


def test_a_target_without_threads_gets_lanes_alone():
    assert schedules(summing(), partial(schedule, target=TARGET._replace(threads=False))).keys() == {Lanes}


def test_a_loop_that_is_known_to_be_short_gets_no_threads():
    assert Threads not in schedules(summing(count="20"))


def test_each_thread_has_a_copy_of_an_array_only_if_iterations_may_add_to_one_element():
    def private(index):
        return schedules(summing(f"iadded = store_add rbins {index} in xe\n xmore = reduce_add xsum xe"))[
            Threads
        ].private

    assert (private("i"), private("0")) == (0, 1)


def test_a_failure_in_lanes_deoptimises_since_it_cannot_tell_which_iteration_came_first():
    after = transformed(run, summing(f"iok = < x 5.0\n{checked('iok')}\n xmore = reduce_add xsum xe"))
    assert outcome(after, A, 20).stopped_by == "deoptimise"


def test_a_loop_that_carries_more_than_a_reduction_is_left_alone():
    assert_unchanged(run, summing("xmore = + xsum xe"), (A, 20))


def test_a_function_that_is_not_hot_is_left_alone():
    assert_unchanged(run, summing(attributes=""), (A, 20))
