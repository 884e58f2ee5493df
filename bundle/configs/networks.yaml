# The networks that the weights in models/ belong to. network_def is the polar one, in model.pt.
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
network_def:
  _target_: polarwall.networks.polar.Polar
  widths: [16, 32, 64, 96, 128]
