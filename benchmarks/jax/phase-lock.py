"""phase-lock in JAX. The count of samples fixes the length of the scan, so it is static."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax.numpy as jnp
from harness import GRADIENTS, mode, read_array, read_count, read_real, time_solves
from jax import Array, lax

State = tuple[Array, ...]


def sample_error(voltage: Array, estimate: State) -> Array:
    amplitude, phase, offset = estimate
    return 0.5 * (amplitude * jnp.sin(phase) + offset - voltage) ** 2


def tracking_error(gradient: Any, guess: Array, mains: Array, samples: int, log_gains: Array) -> Array:
    amplitude_gain, phase_gain, frequency_gain, offset_gain = jnp.exp(log_gains)
    mains_frequency, harmonic, bias = mains
    c, s = jnp.cos(mains_frequency), jnp.sin(mains_frequency)

    def track(state: State, _: None) -> tuple[State, None]:
        amplitude, phase, frequency, offset, x, wave, total = state
        voltage = wave + harmonic * wave * (3 - 4 * wave**2) + bias
        by_amplitude, by_phase, by_offset = gradient(partial(sample_error, voltage))((amplitude, phase, offset))
        return (
            amplitude - amplitude_gain * by_amplitude,
            phase + frequency - phase_gain * by_phase,
            frequency - frequency_gain * by_phase,
            offset - offset_gain * by_offset,
            c * x - s * wave,
            s * x + c * wave,
            total + (amplitude * jnp.sin(phase) - wave) ** 2,
        ), None

    end, _ = lax.scan(track, (*guess, *jnp.array([1.0, 0.0, 0.0])), length=samples)
    return jnp.log(end[-1] / samples)


def solve(samples: int, start: Array, guess: Array, mains: Array, rate: Array, steps: Array) -> Array:
    outer, inner = (GRADIENTS[letter] for letter in mode())
    hypergradient = outer(partial(tracking_error, inner, guess, mains, samples))
    return jnp.exp(lax.fori_loop(0, steps, lambda _, x: x - rate * hypergradient(x), jnp.log(start)))


if __name__ == "__main__":
    count, start, guess, mains = read_count(), read_array(4), read_array(4), read_array(3)
    time_solves(count, partial(solve, read_count()), start, guess, mains, read_real(), read_count())
