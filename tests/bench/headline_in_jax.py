"""The headline chains as a JAX user would write them. As a program, it prints the time of a compile in ms."""
import statistics
import timeit

import jax
import jax.numpy as jnp


def _jax_anova(x):
    a = jnp.ones((x.shape[0], x.shape[1] + 1, x.shape[2]))
    for t in range(3):
        a = jnp.zeros_like(a).at[:, t + 1:].add(x[:, t:] * a[:, t:-1]).cumsum(1)
    return a


IN_JAX = {
    "anova": _jax_anova,
    "anova_score": lambda x: _jax_anova(x)[:, -1].sum(-1),
    "position_encoding": lambda p, f: jnp.stack([jnp.sin(p * f), jnp.cos(p * f)], -1).reshape(len(p), -1),
    "cat_diff": lambda a, b, c: jnp.diff(jnp.concatenate([a, b, c], 1), 3, 1, prepend=a[:, :1]),
    "transmittance": lambda a: a * jnp.concatenate([jnp.ones((len(a), 1)), 1 - a + 1e-10], 1).cumprod(1)[:, :-1],
    "merge_tiles": lambda *t: jnp.block([list(t[i:i + 4]) for i in range(0, 16, 4)])[:-3, :-5] * 2 + 1,
}

if __name__ == "__main__":
    new_shapes = (jax.ShapeDtypeStruct((8191 - k, 39, 64), jnp.float32) for k in range(5))
    times = timeit.repeat(lambda: jax.jit(_jax_anova).lower(next(new_shapes)).compile(), number=1, repeat=5)
    print(statistics.median(times) * 1e3)
