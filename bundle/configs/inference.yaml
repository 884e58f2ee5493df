# Analyses one scan, with the networks in torch. docs/bundle.md has the command.
imports:
  - $import torch
bundle_root: .
input: input
dataset_dir: $str(@input)  # The command line makes a number of a folder's name such as 2024.
output_dir: out
overwrite: false
series: null  # A number or UID, in place of the automatic choice.
centres: null  # A CSV of lumen centres, in place of the search.
settings_file: null
device: $'cuda' if torch.cuda.is_available() else 'cpu'

network_def: {_target_: polarwall.networks.polar.Polar}
detector_def: {_target_: polarwall.networks.finders.Detector}
distance_def: {_target_: polarwall.networks.finders.DistanceMap}
triplet_def: {_target_: polarwall.networks.finders.Triplet}
network: $@network_def.to(@device)
detector: $@detector_def.to(@device)
distance: $@distance_def.to(@device)
triplet: $@triplet_def.to(@device)
models: $str(@bundle_root) + '/models/'
handlers:
  - {_target_: CheckpointLoader, load_path: "$@models + 'model.pt'", load_dict: {model: '@network'}}
  - {_target_: CheckpointLoader, load_path: "$@models + 'detector.pt'", load_dict: {model: '@detector'}}
  - {_target_: CheckpointLoader, load_path: "$@models + 'distance.pt'", load_dict: {model: '@distance'}}
  - {_target_: CheckpointLoader, load_path: "$@models + 'triplet.pt'", load_dict: {model: '@triplet'}}

settings:
  _target_: polarwall.settings.load_settings
  _disabled_: $@settings_file is None
  path: '@settings_file'
preprocessing:
  _target_: Lambdad
  keys: image
  track_meta: false
  func: {_target_: polarwall.read, _mode_: callable, series: '@series', settings: '@settings'}
dataset:
  _target_: Dataset
  data: [{image: '@dataset_dir'}]
  transform: '@preprocessing'
inferer:
  _target_: polarwall.inferer.AnalysisInferer
  detector: '@detector'
  distance: '@distance'
  triplet: '@triplet'
  bundle: $str(@bundle_root)
  centres: '@centres'
  settings: '@settings'
postprocessing:
  _target_: Lambdad
  keys: pred
  overwrite: false
  track_meta: false
  func: {_target_: polarwall.Analysis.save, _mode_: callable, folder: $str(@output_dir), overwrite: '@overwrite'}
evaluator:
  _target_: SupervisedEvaluator
  device: '@device'
  val_data_loader: {_target_: torch.utils.data.DataLoader, dataset: '@dataset', batch_size: null}
  prepare_batch: {_target_: polarwall.inferer.prepare_batch, _mode_: callable}
  network: '@network'
  inferer: '@inferer'
  postprocessing: '@postprocessing'
  val_handlers: '@handlers'
  decollate: false

initialize:
  _target_: polarwall.outputs.check_destination
  path: $str(@output_dir)
  overwrite: '@overwrite'
run:
  - $@evaluator.run()
