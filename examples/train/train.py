"""Finds the minimum of (x - 3)^2 by gradient descent, as a stand-in for training.

docs/researcher/day.md runs it.
"""

import argparse
import json
import os
from pathlib import Path

import ray


@ray.remote
def descend(lr: float, steps: int) -> float:
    x = 0.0
    for _ in range(steps):
        x -= lr * 2 * (x - 3)
    return x


parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
lr = parser.parse_args().lr
steps = int(os.environ.get("STEPS", "10"))

x = ray.get(descend.remote(lr, steps))
loss = round((x - 3) ** 2, 4)
print(f"After {steps} steps the loss is {loss}")
if loss > 9:
    raise RuntimeError("the training diverged")
Path("results").mkdir(exist_ok=True)
Path("results/metrics.json").write_text(json.dumps({"loss": loss}) + "\n")
