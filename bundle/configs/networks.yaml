# The four networks. Every other config is read after this one.
detector_def:
  _target_: polarwall.networks.finders.Detector
  widths: [32, 48, 64, 96, 128]
distance_def:
  _target_: polarwall.networks.finders.DistanceMap
  widths: [16, 32, 64, 64]
triplet_def:
  _target_: polarwall.networks.finders.Triplet
  widths: [16, 32, 32, 64, 64]
  features: 64
polar_def:
  _target_: polarwall.networks.polar.Polar
  widths: [16, 32, 64, 96, 128]
