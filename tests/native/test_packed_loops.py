import math

PULLED = """
(define (pull x y p q) (let ((d (- x p))) (/ d (sqrt (+ (* d d) (* (- y q) (- y q)))))))
(define (drift p q n)
  (let loop ((x (real 0.25)) (y (real 2)) (last 0) (n n))
    (let ((ahead (+ x 0.125)))
      (if (zero? n)
          (list ahead y last)
          (let ((a (pull x y p 0.5)) (b (pull x y q 1.5)))
            (loop (- ahead (+ a b)) (* 0.99 y) (if (< a b) a (- b)) (- n 1)))))))
(drift (real 1) (real -3) (real 40))"""


def test_a_packed_loop_gives_the_bits_of_scalar_arithmetic(run):
    def pull(p, q):
        return (x - p) / math.sqrt((x - p) * (x - p) + (y - q) * (y - q))

    x, y, last = 0.25, 2.0, 0.0
    for _ in range(40):
        a, b = pull(1, 0.5), pull(-3, 1.5)
        x, y, last = (x + 0.125) - (a + b), 0.99 * y, a if a < b else -b
    assert run(PULLED) == [x + 0.125, y, last]


def test_its_two_roots_are_one_instruction(here):
    text = here("explain", "--emit", "llvm", here.write("pulled.vlad", PULLED)).stdout
    assert "call <2 x double> @llvm.sqrt.v2f64" in text
    assert "call double @llvm.sqrt.f64" not in text
