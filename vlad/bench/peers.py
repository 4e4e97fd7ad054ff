"""The peers, by the names that --peers takes."""

from __future__ import annotations

from vlad.bench.contestant import Contestant
from vlad.bench.cpp_peers import CppAD, DualNumbers, HandDerived
from vlad.bench.jax_peers import Jax, StockJax
from vlad.bench.stiff import Cvodes, Diffrax
from vlad.bench.vlad_engines import Evaluator, TwoThreads

PEERS: dict[str, type[Contestant]] = {
    peer.name: peer for peer in (HandDerived, DualNumbers, CppAD, Jax, StockJax, Evaluator, TwoThreads, Cvodes, Diffrax)
}

DEFAULT_PEERS = tuple(name for name in PEERS if name not in (StockJax.name, TwoThreads.name))
