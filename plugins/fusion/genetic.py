"""A genetic algorithm over one real number: tournaments, blend crossover, Gaussian mutation and elitism."""

from collections.abc import Callable
from functools import cache
from random import Random

POPULATION, ELITES, TOURNAMENT = 20, 2, 2
CROSSOVER_CHANCE, MUTATION_CHANCE = 0.7, 0.5
BLEND_REACH = 0.5
"""A child may lie beyond its parents by this share of the distance between them."""


def maximise(fitness: Callable[[float], float], bounds: tuple[float, float], generations: int, seed: int) -> float:
    """The fittest value found within the bounds."""
    # Python's global generator won't do, as other threads draw from it, such as those of a Dask worker.
    rng = Random(seed)
    fitness = cache(fitness)
    low, high = bounds
    population = [rng.uniform(low, high) for _ in range(POPULATION)]
    for _ in range(generations):
        tournaments = ([rng.choice(population) for _ in range(TOURNAMENT)] for _ in range(POPULATION - ELITES))
        parents = [max(rivals, key=fitness) for rivals in tournaments]
        children = [child for pair in zip(parents[::2], parents[1::2], strict=True) for child in _crossed(*pair, rng)]
        mutated = [min(max(_mutated(child, high - low, rng), low), high) for child in children]
        population = sorted(population, key=fitness, reverse=True)[:ELITES] + mutated
    return max(population, key=fitness)


def _crossed(first: float, second: float, rng: Random) -> tuple[float, float]:
    if rng.random() >= CROSSOVER_CHANCE:
        return first, second
    share = (1 + 2 * BLEND_REACH) * rng.random() - BLEND_REACH
    return (1 - share) * first + share * second, share * first + (1 - share) * second


def _mutated(gene: float, span: float, rng: Random) -> float:
    """The gene, perhaps moved. Mutations come in all sizes, as accuracy is a staircase with narrow top steps."""
    deviation = span * 10 ** rng.uniform(-3, -0.5)
    return gene + rng.gauss(0, deviation) if rng.random() < MUTATION_CHANCE else gene
