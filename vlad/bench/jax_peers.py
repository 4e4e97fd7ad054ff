"""The peers in JAX. Only their own processes import it."""

from __future__ import annotations

from collections.abc import Hashable

from vlad.bench.contestant import Contestant, Run, checked_times, package_versions, peer_source
from vlad.bench.processes import execute_jax
from vlad.bench.workloads import Benchmark, Kernel


class StockJax(Contestant):
    name = "jax-stock"
    title = "JAX stock"
    method = "as JAX, but with XLA's own threshold for compiling a loop whole"
    xla_flags = ""

    def version(self) -> str:
        return ", ".join([*package_versions("jax", "jaxlib"), *self.instructions.xla_flags])

    def program(self, benchmark: Benchmark) -> Hashable | None:
        source = peer_source(benchmark, "jax", ".py")
        return source and (source, benchmark.mode)

    def run(self, benchmark: Benchmark, count: int) -> Run:
        source = peer_source(benchmark, "jax", ".py")
        assert source is not None
        given = benchmark.workload.standard_input(count)
        output = execute_jax([source, benchmark.mode], self.timeout_s, given, self.instructions, self.xla_flags)
        run_s, compile_s = checked_times(benchmark, output.printed, count, expected=2)
        return Run(count, run_s, compile_s)


class Jax(StockJax):
    name = "jax"
    title = "JAX"
    method = "jit in float64, with xla_cpu_small_while_loop_byte_threshold raised so that loops compile whole"
    # Above the threshold XLA dispatches each operation of a loop's body apart, which costs far more than the
    # arithmetic of these programs.
    xla_flags = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"

    def program(self, benchmark: Benchmark) -> Hashable | None:
        return benchmark.name if isinstance(benchmark.workload, Kernel) else super().program(benchmark)
