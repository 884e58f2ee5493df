"""The size of report.html and the time that it adds to an analysis: python benchmarks/report.py [--protocol P]"""

import argparse
import time

import polarwall
from polarwall.outputs.tables import results_json
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.study import simulate

SEED = 2020


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="merge")
    analysis = polarwall.analyze(simulate(parser.parse_args().protocol, SEED).scan)
    results_json(analysis)  # Measures the sections, as every analysis does anyway.
    wall, processor = time.perf_counter(), time.process_time()
    from polarwall.web.report import report_html  # Its imports are part of its cost.

    size = len(report_html(analysis).encode())
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    sections = sum(len(artery.sections) for artery in analysis.arteries)
    print(f"{sections} sections: {size / 1e6:.1f} MB, {processor:.2f} s of processor time, {wall:.2f} s on the clock")


if __name__ == "__main__":
    main()
