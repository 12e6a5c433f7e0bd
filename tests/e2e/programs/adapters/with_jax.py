"""JAX runs out of memory:  python PROGRAM broadcast|history|ahead|recovered"""

import os
import sys

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.01"
import jax
import jax.numpy as jnp


def broadcast():
    column, row = jnp.ones((500_000, 1)), jnp.zeros(500_000)
    (column - row).block_until_ready()  # BLAME broadcast


def history():
    kept = [jnp.zeros(16 << 20)]
    for _ in range(1000):
        kept.append((kept[-1] + 1).block_until_ready())  # BLAME history


def ahead():
    step, kept = jax.jit(lambda x: x + 1), [jnp.zeros(16 << 20)]
    for _ in range(100):
        kept.append(step(kept[-1]))
    print(kept[-1].sum())  # BLAME ahead


def recovered():
    try:
        broadcast()
    except jax.errors.JaxRuntimeError:
        print("ok", jnp.ones(3).sum())


globals()[sys.argv[1]]()
