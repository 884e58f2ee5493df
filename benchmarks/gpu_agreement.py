"""How far a GPU's contours lie from a CPU's, and how long each takes: python benchmarks/gpu_agreement.py

The studies are simulated. The CPU runs the networks in ONNX Runtime, and the GPU runs them in torch.
"""

import sys
import time

import numpy as np
import torch

from polarwall import Analysis, Scan, analyze
from polarwall.simulation.study import simulate

STUDIES = (("2d", 1), ("2d", 2), ("merge", 1))  # Protocol and seed.
TOLERANCE_MM = 0.02


def warm(scan: Scan, device: str) -> tuple[Analysis, float]:
    """The second of two analyses, and its seconds."""
    analyze(scan, device=device)
    start = time.perf_counter()
    return analyze(scan, device=device), time.perf_counter() - start


def largest_difference_mm(first: Analysis, second: Analysis) -> float:
    """Between matching contour points. Infinite if the two do not have the same sections."""
    layouts = [
        [(artery.side, artery.name, len(artery.sections)) for artery in each.arteries] for each in (first, second)
    ]
    if layouts[0] != layouts[1]:
        return np.inf
    a, b = (
        np.array([(section.lumen_mm, section.outer_mm) for artery in each.arteries for section in artery.sections])
        for each in (first, second)
    )
    return float(np.linalg.norm(a - b, axis=-1).max())


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    differences = []
    for protocol, seed in STUDIES:
        study = simulate(protocol, seed)
        (on_cpu, cpu_s), (on_gpu, gpu_s) = warm(study.scan, "cpu"), warm(study.scan, "cuda")
        differences.append(largest_difference_mm(on_cpu, on_gpu))
        sections = sum(len(artery.sections) for artery in on_cpu.arteries)
        print(f"{study.name}: {sections} sections, {differences[-1]:.5f} mm, CPU {cpu_s:.2f} s, GPU {gpu_s:.2f} s")
    print(f"Largest contour difference: {max(differences):.5f} mm")
    sys.exit(max(differences) > TOLERANCE_MM)


if __name__ == "__main__":
    main()
