# Trains a tracing network and exports it. It stands alone, without networks.yaml; docs/tracing.md has the commands.
imports:
  - $import torch
name: fundus  # Or volume.
output_dir: runs
data: []  # One folder or several, each with images/ and labels/.
pattern: ''  # Only the images whose file names hold this regular expression.
start_from: null  # A .pt file of weights to fine-tune.
trained_on: $'labelled images' if @data else 'simulated vessels only'
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')

# `tiles` is how tracing asks the network: see polarwall.vessel_tree.field.Tiles.
recipes:
  fundus:
    {dims: 2, colours: 3, widths: [48, 64, 96, 128], fine_blocks: 1, side: 112, steps: 16000, simulated: 0,
     tiles: {side: 240, core: 208, snap: 208}}
  volume:
    {dims: 3, colours: 1, widths: [32, 48, 64], fine_blocks: 0, side: 24, steps: 16000, simulated: 1500,
     tiles: {side: 24, core: 16, snap: 2}}
recipe: $@recipes[@name]
steps: $@recipe['steps']
simulated: $@recipe['simulated']  # Volumes, beside any labelled ones.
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
  folders: '@data'
  dims: $@recipe['dims']
  pattern: '@pattern'
  simulated: '@simulated'
patches:
  _target_: polarwall.vessel_tree.learning.examples.Patches
  examples: '@examples'
  side: $@recipe['side']
lesson:
  _target_: polarwall.vessel_tree.learning.lesson.TracingLesson
optimizer:
  _target_: polarwall.vessel_tree.learning.optimiser.Optimiser
  network: '@network'
  weight_decay: 0.05
trainer:
  _target_: SupervisedTrainer
  device: '@device'
  max_epochs: $-(-@steps // @epoch_length)
  epoch_length: '@epoch_length'
  train_data_loader:
    _target_: torch.utils.data.DataLoader
    dataset:
      _target_: polarwall.training.lesson.Batches
      examples: '@patches'
      lesson: '@lesson'
      size: '@batch_size'
    batch_size: null
  network: '@network'
  optimizer: '@optimizer'
  loss_function: $@lesson.loss
  iteration_update:
    _target_: polarwall.training.lesson.Step
    learning_rate: '@learning_rate'
    steps: '@steps'
    minutes: '@minutes'
  decollate: false
  train_handlers:
    - _target_: polarwall.training.progress.Progress
      folder: '@output_dir'
      name: $'trace_' + @name
      start: '@start_from'
      parts: {network: '@network', optimizer: '@optimizer'}
export:
  _target_: polarwall.vessel_tree.learning.export.export
  network: '@network'
  bundle: '@output_dir'
  name: '@name'
  examples: '@examples'
  tiles: $@recipe['tiles']
  trained_on: '@trained_on'

run:
  - $@trainer.run()
  - '@export'
