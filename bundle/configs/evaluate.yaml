# The bare polar network's wall Dice on simulated sections. `polarwall evaluate` scores a whole analysis on labelled scans.
imports:
  - $import torch
bundle_root: .
dataset_dir: runs/bank  # Where simulated examples are kept.
necks: 128
seed: 0  # As in train.yaml, whose held-out necks these are.
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')

network_def: {_target_: polarwall.networks.polar.Polar}
network: $@network_def.to(@device)

validate:
  dataset:
    _target_: polarwall.training.task.fixed_batches
    examples:
      _target_: polarwall.training.cache.held_out
      labelled_dir: null
      folder: '@dataset_dir'
      make: {_target_: polarwall.training.examples.sections, _mode_: callable}
      necks: '@necks'
      seed: '@seed'
    task: {_target_: polarwall.training.polar.PolarTask}
    size: 8
    count: '@necks'
  inferer: {_target_: SimpleInferer}
  key_metric:
    val_wall_dice:
      _target_: ignite.metrics.Average
      output_transform: {_target_: polarwall.training.polar.wall_dice, _mode_: callable}
  handlers:
    - {_target_: CheckpointLoader, load_path: "$str(@bundle_root) + '/models/model.pt'", load_dict: {model: '@network'}}
    - {_target_: StatsHandler, name: polarwall.training, iteration_log: false}
  evaluator:
    _target_: SupervisedEvaluator
    device: '@device'
    val_data_loader: '@validate::dataset'
    epoch_length: $len(@validate::dataset)
    prepare_batch: {_target_: polarwall.training.polar.prepare_sections, _mode_: callable}
    network: '@network'
    inferer: '@validate::inferer'
    key_val_metric: '@validate::key_metric'
    val_handlers: '@validate::handlers'
    decollate: false

run:
  - $@validate::evaluator.run()
