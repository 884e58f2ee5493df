# Trains a tracing network and exports it. docs/tracing.md has the commands.
imports:
  - $import torch
bundle_root: .
name: fundus  # Or volume.
output_dir: runs
data: []  # One folder or several, each with images/ and labels/.
dataset_dir: '@data'
pattern: ''  # Only the images whose file names hold this regular expression.
start_from: null  # A .pt file of weights to fine-tune.
trained_on: $'labelled images' if @dataset_dir else 'simulated vessels only'
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')

# `tiles` is how tracing asks the network: see polarwall.vessel_tree.field.Tiles.
recipes:
  fundus:
    {dims: 2, colours: 3, widths: [48, 64, 96, 128], fine_blocks: 1, side: 112, steps: 16000, simulated: 0, weights: model.pt,
     tiles: {side: 240, core: 208, snap: 208}}
  volume:
    {dims: 3, colours: 1, widths: [32, 48, 64], fine_blocks: 0, side: 24, steps: 16000, simulated: 1500, weights: trace_volume.pt,
     tiles: {side: 24, core: 16, snap: 2}}
recipe: $@recipes[@name]
steps: $@recipe['steps']
simulated: $@recipe['simulated']  # Volumes, beside any labelled ones.
copies: 8  # Of each photograph, as simulated cameras would take it.
batch_size: 8
learning_rate: 0.005
minutes: null  # If set, training ends after this long even if it has steps left.
epoch_length: $min(500, @steps)

network_def:
  _target_: polarwall.vessel_tree.learning.networks.Tracer
  dims: $@recipe['dims']
  colours: $@recipe['colours']
  widths: $@recipe['widths']
  fine_blocks: $@recipe['fine_blocks']
network: $@network_def.to(@device, memory_format=@network_def.layout)
examples:
  _target_: polarwall.vessel_tree.learning.sources.examples_from
  folders: '@dataset_dir'
  dims: $@recipe['dims']
  pattern: '@pattern'
  simulated: '@simulated'
  copies: '@copies'
patches:
  _target_: polarwall.vessel_tree.learning.examples.Patches
  examples: '@examples'
  side: $@recipe['side']
optimizer:
  _target_: polarwall.networks.muon.Muon
  parameters: $@network.parameters()
  weight_decay: 0.05
lr_scheduler:
  _target_: polarwall.training.schedule.TimedCosineSchedule
  optimizer: '@optimizer'
  learning_rate: '@learning_rate'
  steps: '@steps'
  minutes: '@minutes'
train:
  inferer: {_target_: polarwall.vessel_tree.learning.task.TracingTask}
  dataset: {_target_: polarwall.training.task.Batches, examples: '@patches', task: '@train::inferer', size: '@batch_size'}
  handlers:
    - _target_: CheckpointLoader
      _disabled_: $@start_from is None
      load_path: '@start_from'
      load_dict: {model: '@network'}
    - {_target_: LrScheduleHandler, lr_scheduler: '@lr_scheduler', epoch_level: false, print_lr: false}
    - _target_: polarwall.training.progress.Progress
      folder: '@output_dir'
      name: $'trace_' + @name
      schedule: '@lr_scheduler'
      weights: $@recipe['weights']
  trainer:
    _target_: SupervisedTrainer
    device: '@device'
    max_epochs: $-(-@steps // @epoch_length)
    epoch_length: '@epoch_length'
    train_data_loader: {_target_: torch.utils.data.DataLoader, dataset: '@train::dataset', batch_size: null}
    prepare_batch: {_target_: polarwall.training.task.prepare_batch, _mode_: callable}
    network: '@network'
    inferer: '@train::inferer'
    loss_function: {_target_: polarwall.training.task.task_loss, _mode_: callable}
    optimizer: '@optimizer'
    optim_set_to_none: true
    decollate: false
    train_handlers: '@train::handlers'
export:
  _target_: polarwall.vessel_tree.learning.export.export
  network: '@network'
  bundle: '@output_dir'
  name: '@name'
  weights: $@recipe['weights']
  examples: '@examples'
  tiles: $@recipe['tiles']
  trained_on: '@trained_on'

run:
  - $@train::trainer.run()
  - '@export'
