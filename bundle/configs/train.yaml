# Trains one network on simulation, and on labelled records if there are any. Choose it with --name; docs/training.md has the commands.
imports:
  - $import ignite.metrics
  - $import operator
  - $import os
  - $import torch
  - $from polarwall.networks.bundles import weights_name
bundle_root: .
name: polar
output_dir: runs
bank_dir: $@output_dir + '/bank'
dataset_dir: '@bank_dir'  # Where simulated examples are kept.
seed: 0
simulators: $os.cpu_count()
simulate_first: false
shard_necks: 64
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')
on_gpu: $@device.type == 'cuda'

network_def: {_target_: polarwall.networks.polar.Polar}
detector_def: {_target_: polarwall.networks.finders.Detector}
distance_def: {_target_: polarwall.networks.finders.DistanceMap}
triplet_def: {_target_: polarwall.networks.finders.Triplet}
networks: {detector: '@detector_def', distance: '@distance_def', triplet: '@triplet_def', polar: '@network_def'}
network: $@networks[@name].to(@device, memory_format=torch.channels_last)
tasks:
  detector: {_target_: polarwall.training.detector.DetectorTask}
  distance: {_target_: polarwall.training.distance.DistanceTask}
  triplet: {_target_: polarwall.training.triplet.TripletTask}
  polar: {_target_: polarwall.training.polar.PolarTask}
task: $@tasks[@name]
slab: {_target_: polarwall.training.examples.slab, _mode_: callable}
sections: {_target_: polarwall.training.examples.sections, _mode_: callable}
examples: $@sections if @name == 'polar' else @slab

recipes:
  detector: {steps: 42000, batch_size: 64, learning_rate: 0.003, necks: 22016}
  distance: {steps: 40000, batch_size: 48, learning_rate: 0.004, necks: 22016}
  triplet: {steps: 6000, batch_size: 48, learning_rate: 0.002, necks: 4992}
  polar: {steps: 40000, batch_size: 256, learning_rate: 0.003, necks: 47616}
recipe: $@recipes[@name]
steps: $@recipe['steps']
batch_size: $@recipe['batch_size']
learning_rate: $@recipe['learning_rate']
necks: $min(@recipe['necks'], 4 + 2 * @steps)  # A short run could not use more.
minutes: null  # If set, training ends after this long even if it has steps left.
start_from: null  # A .pt file of weights to fine-tune.
labelled_dir: null  # Records that `polarwall train` made from labelled scans.
labelled_share: 0.5  # Of each batch.
offsets_mm: null  # For the polar network: how far to move simulated lumen and outer contours outwards.
save_every: 500
val_interval: 1  # In epochs, each of save_every steps.
epoch_length: $min(@save_every, @steps)

simulated:
  _target_: polarwall.training.cache.SimulatedCache
  folder: '@dataset_dir'
  make: '@examples'
  necks: '@necks'
  seed: '@seed'
  shard_necks: '@shard_necks'
simulation: $@simulated.fill(@simulators, wait=@simulate_first)
labelled:
  _target_: polarwall.training.cache.LabelledCache
  _disabled_: $@labelled_dir is None
  folder: $os.path.join(str(@labelled_dir), 'training', @examples.__name__)
prepare_batch: {_target_: polarwall.training.task.prepare_batch, _mode_: callable}
optimizer:
  _target_: polarwall.networks.muon.Muon
  parameters: $@network.parameters()
  weight_decay: 0.03
lr_scheduler:
  _target_: polarwall.training.schedule.TimedCosineSchedule
  optimizer: '@optimizer'
  learning_rate: '@learning_rate'
  steps: '@steps'
  minutes: '@minutes'

train:
  dataset:
    _target_: polarwall.training.task.Batches
    examples:
      _target_: polarwall.training.cache.Mixture
      simulated: '@simulated'
      labelled: '@labelled'
      share: '@labelled_share'
      offsets_mm: '@offsets_mm'
    task: '@task'
    size: '@batch_size'
  dataloader:
    _target_: torch.utils.data.DataLoader
    dataset: '@train::dataset'
    batch_size: null
    num_workers: $2 if @on_gpu else 0
    pin_memory: '@on_gpu'
  inferer: '@task'
  handlers:
    - _target_: CheckpointLoader
      _disabled_: $@start_from is None
      load_path: '@start_from'
      load_dict: {model: '@network'}
    - {_target_: LrScheduleHandler, lr_scheduler: '@lr_scheduler', epoch_level: false, print_lr: false}
    - _target_: ValidationHandler
      _disabled_: $not @validate::dataset
      validator: '@validate::evaluator'
      interval: '@val_interval'
      exec_at_start: true
    - _target_: polarwall.training.progress.Progress
      folder: '@output_dir'
      name: '@name'
      schedule: '@lr_scheduler'
      weights: $weights_name(@name)
      validator: '@validate::evaluator'
  trainer:
    _target_: SupervisedTrainer
    device: '@device'
    max_epochs: $-(-@steps // @epoch_length)
    epoch_length: '@epoch_length'
    train_data_loader: '@train::dataloader'
    prepare_batch: '@prepare_batch'
    network: '@network'
    inferer: '@train::inferer'
    loss_function: {_target_: polarwall.training.task.task_loss, _mode_: callable}
    optimizer: '@optimizer'
    optim_set_to_none: true
    decollate: false
    train_handlers: '@train::handlers'

validate:
  dataset:
    _target_: polarwall.training.task.fixed_batches
    examples:
      _target_: polarwall.training.cache.held_out
      labelled_dir: '@labelled_dir'
      folder: '@dataset_dir'
      make: '@examples'
      necks: $min(@necks, 48)
      seed: '@seed'
    task: '@task'
    size: $min(@batch_size, 24)
  inferer: '@task'
  key_metric:
    val_loss: {_target_: ignite.metrics.Average, output_transform: $operator.itemgetter('pred')}
  evaluator:
    _target_: SupervisedEvaluator
    device: '@device'
    val_data_loader: '@validate::dataset'
    epoch_length: $len(@validate::dataset)
    prepare_batch: '@prepare_batch'
    network: '@network'
    inferer: '@validate::inferer'
    key_val_metric: '@validate::key_metric'
    metric_cmp_fn: $operator.lt
    decollate: false

initialize:
  - $setattr(torch.backends.cudnn, 'benchmark', @name == 'polar')
  - '@simulation'
run:
  - $@train::trainer.run()
finalize:
  - $@simulation and @simulation.terminate()
