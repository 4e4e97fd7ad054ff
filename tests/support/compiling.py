"""What the tests of the compiler share."""

import resource

# This ends a hang, and is no measure of speed.
PATIENCE = 40

INTERPRETER = """
(define (look-up name env) (if (eq? name (car (car env))) (cdr (car env)) (look-up name (cdr env))))
(define (ev e env)
  (cond ((real? e) e)
        ((symbol? e) (look-up e env))
        (else (case (car e)
                ((lambda) (lambda (v) (ev (third e) (cons (cons (second e) v) env))))
                ((let) (ev (fourth e) (cons (cons (second e) (ev (third e) env)) env)))
                ((if0) (if (zero? (ev (second e) env)) (ev (third e) env) (ev (fourth e) env)))
                ((+) (+ (ev (second e) env) (ev (third e) env)))
                ((*) (* (ev (second e) env) (ev (third e) env)))
                (else ((ev (car e) env) (ev (second e) env)))))))
"""


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
