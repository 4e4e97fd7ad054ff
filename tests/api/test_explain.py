"""`vlad.explain`."""

import pytest

import vlad


def test_a_call_is_explained_and_not_run(engine, capsys):
    f = vlad.evaluate("(lambda ((record k)) (write k) (* k k))", engine=engine)
    verdict, shapes = vlad.explain(vlad.grad(f), {"k": 2}).splitlines()
    assert verdict.startswith("<text>:1:1: this call of grad(") and " is compiled: 1 function, 0 loops" in verdict
    assert shapes == "  every shape is static: nothing is boxed" and not capsys.readouterr().out


def test_the_arguments_decide_what_is_boxed(compiled):
    assert "nothing is boxed" in vlad.explain(compiled.sum_of_squares, [1.0, 2.0])
    assert "nothing is boxed" not in vlad.explain(compiled.sum_of_squares, [1.0] * 40)


def test_a_call_that_is_not_compiled_is_explained_with_the_reason(compiled):
    verdict, reason = vlad.explain(compiled.same, (1.0,) * 101).splitlines()
    assert verdict == "<text>:2:1: this call of same is left to the evaluator" and "more than 100 items" in reason


@pytest.mark.parametrize(("f", "argument"), [(abs, 1), (vlad.evaluate("sin"), 1j)])
def test_what_could_not_be_called_is_an_error(f, argument):
    with pytest.raises(vlad.VladError, match=r"but got a builtin|complex"):
        vlad.explain(f, argument)
