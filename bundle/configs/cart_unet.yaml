# A Cartesian MONAI U-Net in place of the polar network. Read it after train.yaml or export.yaml.
variant: cart_unet
network_def:
  _target_: polarwall.networks.paper.CartesianUNet
  widths: [32, 64, 128, 256]
batch_size: 32
