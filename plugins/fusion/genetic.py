"""A genetic algorithm over one real number, built from DEAP's operators."""

import random
from collections.abc import Callable
from types import FunctionType
from typing import Any

POPULATION, ELITES, TOURNAMENT = 20, 2, 2
CROSSOVER_CHANCE, MUTATION_CHANCE = 0.7, 0.5


def maximise(fitness: Callable[[float], float], bounds: tuple[float, float], generations: int, seed: int) -> float:
    """The fittest value found within the bounds."""
    from deap import base, tools

    rng = random.Random(seed)
    select, cross, mutate = (_drawing_from(rng, f) for f in (tools.selTournament, tools.cxBlend, tools.mutGaussian))
    low, high = bounds

    class Fitness(base.Fitness):  # type: ignore[misc]
        weights = (1.0,)

    class Individual(list[float]):
        def __init__(self, gene: float) -> None:
            super().__init__([min(max(gene, low), high)])
            self.fitness = Fitness((fitness(self[0]),))

    population = [Individual(rng.uniform(low, high)) for _ in range(POPULATION)]
    for _ in range(generations):
        children = [list(parent) for parent in select(population, POPULATION - ELITES, TOURNAMENT)]
        for pair in zip(children[::2], children[1::2], strict=True):
            if rng.random() < CROSSOVER_CHANCE:
                cross(*pair, alpha=0.5)
        for child in children:
            # Accuracy is a staircase with narrow top steps, so mutations come in all sizes.
            mutate(child, mu=0, sigma=(high - low) * 10 ** rng.uniform(-3, -0.5), indpb=MUTATION_CHANCE)
        population = tools.selBest(population, ELITES) + [Individual(gene) for (gene,) in children]
    return tools.selBest(population, 1)[0][0]


def _drawing_from(rng: random.Random, operator: Any) -> Any:
    """A copy of a DEAP operator that uses `rng`. DEAP's own use Python's global generator, which is not ours."""
    namespace = {**operator.__globals__, "random": rng}
    for name, value in list(namespace.items()):
        if isinstance(value, FunctionType) and value.__globals__ is operator.__globals__:
            namespace[name] = FunctionType(value.__code__, namespace, name, value.__defaults__, value.__closure__)
    return namespace[operator.__name__]
