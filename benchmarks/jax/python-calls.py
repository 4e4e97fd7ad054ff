"""Warm calls of a jitted function from Python, on a float and a NumPy array. Only the last is waited for."""

import time

import jax
import jax.numpy as jnp
import numpy as np
from harness import mode, read_count, read_real

count, x = read_count(), read_real()
if mode() == "array":
    jitted, arguments = jax.jit(lambda a, i: a[i]), (np.arange(1e6), int(x))
else:
    jitted, arguments = jax.jit(lambda x: x * jnp.sin(x)), (x,)

jax.devices()
began = time.perf_counter()
result = jitted(*arguments).block_until_ready()
ready = time.perf_counter()
for _ in range(count):
    result = jitted(*arguments)
print(float(result), time.perf_counter() - ready, ready - began, sep="\n")
