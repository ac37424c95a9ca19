"""The Monty Hall problem as a Bayesian network. Needs the `ml` extra."""

import argparse

import numpy as np

from qbm_qiskit.classical import BayesianNetwork

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="changes nothing: it is quick already")
parser.parse_args()

doors = "ABC"
# The host opens any door that is neither the prize nor the choice.
allowed = np.array(
    [[[door not in (prize, choice) for door in doors] for choice in doors] for prize in doors]
)
game = BayesianNetwork().add("prize", doors, [1 / 3] * 3).add("choice", doors, [1 / 3] * 3)
game.add("opened", doors, allowed / allowed.sum(axis=2, keepdims=True), parents=["prize", "choice"])

stay, _, switch = game.query("prize", given={"choice": "A", "opened": "B"})
print(f"Staying wins with probability {stay:.4f}, and switching with {switch:.4f}.")
