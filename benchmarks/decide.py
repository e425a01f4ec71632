"""How long the gate takes to decide a large suite whose trials are in hand.

python -m benchmarks.decide
"""

import asyncio
import gc
import time
from random import Random

from agentci_core.gate.decision import decide
from agentci_core.gate.planner import Gate
from agentci_core.model.config import Policy
from tests.simulation import simulator
from tests.simulation.simulator import Agent


def noisy(size: int, random: Random) -> Agent:
    return Agent([random.betavariate(0.4, 0.3) for _ in range(size)])


def graded(size: int, random: Random) -> Agent:
    return Agent([1.0] * size, [[random.betavariate(6, 1) for _ in range(8)] for _ in range(size)])


def seconds(base: Agent, head: Agent, random: Random) -> float:
    """All that the gate and the loop do in every round, and the final figures."""
    gate = Gate(simulator.subjects(head, simulator.baseline(base, random)), Policy())
    for at in range(len(head)):  # making a trial is the scorer's work, not the gate's
        for value in (0.0, *(head.scores[at] if head.scores else [1.0])):
            simulator.trial(str(at), "head", value)
    gc.freeze()  # or the collector would walk all that the simulation holds
    started = time.process_time()
    asyncio.run(simulator.play(gate, {"head": head}, random))
    decide(gate)
    return time.process_time() - started


def main() -> None:
    random = Random(0)
    gc.set_threshold(100_000)  # as the command does
    seconds(noisy(10, random), noisy(10, random), random)  # imports
    print("| Suite | 1,000 scenarios | 10,000 scenarios | Ratio |\n| --- | --- | --- | --- |")
    for make in (noisy, graded):
        for name, points in (("unchanged", 0), ("3 points lower", 3), ("all broken", 100)):
            agents = [make(size, random) for size in (1_000, 10_000)]
            small, large = (seconds(agent, agent.lower_by(points), random) for agent in agents)
            print(f"| {make.__name__}, {name} | {small:.2f} s | {large:.2f} s | {large / small:.0f} |", flush=True)


if __name__ == "__main__":
    main()
