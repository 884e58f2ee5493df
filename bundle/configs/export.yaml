# Makes the weights in output_dir into a bundle that `polarwall analyze --bundle` takes.
output_dir: runs
trained_on: The networks were trained, and their uncertainty calibrated, on simulated arteries only.
# The polar network repeats itself every 16 rays, so a few turns within 16 stand for the whole circle.
rotations: [0, 7]
variant: null  # Set by the configs of the paper's networks.
run:
  _target_: polarwall.training.export.export
  bundle: '@output_dir'
  trained_on: '@trained_on'
  rotations: '@rotations'
  variant: '@variant'
