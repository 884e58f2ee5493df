# The paper's Cart-Reg in place of the polar network. Read it after train.yaml or export.yaml.
variant: cart_reg
network_def:
  _target_: polarwall.networks.paper.PolarReg
  widths: [16, 32, 64, 128, 256, 256, 192]
  cartesian: true
batch_size: 32
learning_rate: 0.001
