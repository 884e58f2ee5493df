# Analyses one scan, with the networks in torch. docs/bundle.md has the command.
imports:
  - $import pathlib
  - $import torch
bundle_root: .
input: input
output_dir: out
overwrite: false
series: null  # A number or UID, in place of the automatic choice.
centres: null  # A CSV of lumen centres, in place of the search.
settings_file: null
device: $'cuda' if torch.cuda.is_available() else 'cpu'

# The command line makes a number of a folder's name such as 2024.
source: $str(@input)
destination: $str(@output_dir)
bundle: $pathlib.Path(str(@bundle_root))

settings:
  _target_: polarwall.settings.load_settings
  _disabled_: $@settings_file is None
  path: '@settings_file'
networks:
  _target_: polarwall.networks.in_torch.in_torch
  networks: {_target_: polarwall.networks.engine.load_networks, bundle: '@bundle', device: cpu}
  bundle: '@bundle'
  device: '@device'
scan:
  _target_: polarwall.reading.read
  path: '@source'
  series: '@series'
  settings: '@settings'
analysis:
  _target_: polarwall.pipeline.analyze
  scan: '@scan'
  centres: '@centres'
  settings: '@settings'
  bundle: '@networks'

initialize:
  _target_: polarwall.outputs.check_destination
  path: '@destination'
  overwrite: '@overwrite'
run:
  _target_: polarwall.outputs.save
  analysis: '@analysis'
  folder: '@destination'
  overwrite: '@overwrite'
