"""A genetic algorithm over one real number, built from DEAP's operators."""

import random
import threading
from collections.abc import Callable

POPULATION, ELITES, TOURNAMENT = 20, 2, 2
CROSSOVER_CHANCE, MUTATION_CHANCE = 0.7, 0.5

_RANDOM = threading.Lock()


def maximise(fitness: Callable[[float], float], bounds: tuple[float, float], generations: int, seed: int) -> float:
    """The fittest value found within the bounds."""
    with _RANDOM:  # DEAP draws from Python's global generator, which is the caller's
        state = random.getstate()
        random.seed(seed)
        try:
            return _evolve(fitness, bounds, generations)
        finally:
            random.setstate(state)


def _evolve(fitness: Callable[[float], float], bounds: tuple[float, float], generations: int) -> float:
    from deap import base, tools

    low, high = bounds

    class Fitness(base.Fitness):  # type: ignore[misc]
        weights = (1.0,)

    class Individual(list[float]):
        def __init__(self, gene: float) -> None:
            super().__init__([min(max(gene, low), high)])
            self.fitness = Fitness((fitness(self[0]),))

    population = [Individual(random.uniform(low, high)) for _ in range(POPULATION)]
    for _ in range(generations):
        children = [list(parent) for parent in tools.selTournament(population, POPULATION - ELITES, TOURNAMENT)]
        for pair in zip(children[::2], children[1::2], strict=True):
            if random.random() < CROSSOVER_CHANCE:
                tools.cxBlend(*pair, alpha=0.5)
        for child in children:
            # Accuracy is a staircase with narrow top steps, so mutations come in all sizes.
            tools.mutGaussian(child, mu=0, sigma=(high - low) * 10 ** random.uniform(-3, -0.5), indpb=MUTATION_CHANCE)
        population = tools.selBest(population, ELITES) + [Individual(gene) for (gene,) in children]
    return tools.selBest(population, 1)[0][0]
