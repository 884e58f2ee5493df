"""The wall networks of the paper's comparison, each trained from nothing on the same budget. See comparison.py."""

import json
import os
import subprocess
import sys

from polarwall.networks.bundles import shipped_bundle

VARIANTS = {
    "polarwall's network": None,
    "Polar-Reg": "polar_reg",
    "Cart-Reg": "cart_reg",
    "Cartesian U-Net": "cart_unet",
}
BATCH_SIZE = 16
NECKS, BANK_SEED = 1280, 1


def trained(variant, cache, steps):
    """The bundle's folder, and the CPU seconds that training took. A stopped run resumes."""
    folder, overlay = cache / f"{variant or 'polar'}-{steps}", [variant] if variant else []
    done = folder / "seconds.json"
    if not done.exists():
        budget = {"steps": steps, "batch_size": BATCH_SIZE, "necks": NECKS, "seed": BANK_SEED, "save_every": 50}
        options = {"output_dir": folder, "bank_dir": cache / "bank", "simulate_first": True}
        before = os.times()
        run_bundle(["train", *overlay], **budget, **options)
        done.write_text(json.dumps(os.times().children_user - before.children_user))
    if not (folder / "models" / "model.onnx").exists():
        run_bundle(["export", *overlay], output_dir=folder)
    return folder, json.loads(done.read_text())


def run_bundle(configs, **options):
    files = str([str(shipped_bundle() / "configs" / f"{name}.yaml") for name in configs])
    flags = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", files, *flags]
    subprocess.run(command, check=True, stdout=sys.stderr)
