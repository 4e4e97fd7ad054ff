"""What the tests of the Python API share: one program, loaded in each engine."""

import pickle

import vlad

SOURCE = """
(define (same x) x)
(define (wave x) (* x (sin x)))
(define (cubic x y) (* x x y))
(define (sum-of-squares l) (fold + 0 (map sqr l)))
(define (weighted x w) (array-sum (* w x x)))
(define (pick a i) (array-ref a i))
(define (twice f x) (f (f x)))
(define ((scaler k) x) (* k x))
(define (nth-derivative n x)
  (let loop ((n n) (f (lambda (x) (exp (* 2 x)))))
    (if (= n 0) (f x) (loop (- n 1) (derivative f)))))
(define (rosenbrock x)
  (sum-n (- (array-length x) 1)
         (lambda (i) (+ (* 100 (sqr (- (array-ref x (+ i 1)) (sqr (array-ref x i)))))
                        (sqr (- 1 (array-ref x i)))))))
(define (residuals p t y) (- (* (array-ref p 0) (exp (* t (array-ref p 1)))) y))
(define (spring t y) (array (array-ref y 1) (* -4 (array-ref y 0))))
(define (sine-of-first a) (let ((x (array-ref a 0))) (if (< x 9) (sin x) 0)))
(define table #(1 2 3))
"""
MODULES = {engine: vlad.loads(SOURCE, engine=engine, cache=False) for engine in ("auto", "eval", "native")}


def shipped(thing):
    return pickle.loads(pickle.dumps(thing))
