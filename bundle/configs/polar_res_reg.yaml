# The paper's Polar-Res-Reg, a ResNet-101, in place of the polar network. Read it after train.yaml or export.yaml.
variant: polar_res_reg
network_def:
  _target_: polarwall.networks.paper.PolarResReg
  layers: [3, 4, 23, 3]
# Every 10 of 256 rays, rounded down to one of the 64 that analysis reads.
rotations: [0, 2, 5, 7, 10, 12, 15, 17, 20, 22, 25, 27, 30, 32, 35, 37, 40, 42, 45, 47, 50, 52, 55, 57, 60, 62]
batch_size: 32
learning_rate: 0.001
