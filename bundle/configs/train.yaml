# Trains one network on simulation. Choose it with --name; docs/training.md has the commands.
imports:
  - $import os
  - $import torch
name: polar
output_dir: runs
bank_dir: $@output_dir + '/bank'
seed: 0
simulators: $os.cpu_count()
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')
on_gpu: $@device.type == 'cuda'

recipes:
  detector: {steps: 42000, batch_size: 64, learning_rate: 0.003, examples: slab, necks: 22016, lesson: finding.DetectorLesson}
  distance: {steps: 17000, batch_size: 24, learning_rate: 0.003, examples: slab, necks: 4992, lesson: finding.DistanceLesson}
  triplet: {steps: 6000, batch_size: 48, learning_rate: 0.002, examples: slab, necks: 4992, lesson: finding.TripletLesson}
  polar: {steps: 40000, batch_size: 256, learning_rate: 0.003, examples: sections, necks: 47616, lesson: outlining.PolarLesson}
recipe: $@recipes[@name]
steps: $@recipe['steps']
batch_size: $@recipe['batch_size']
learning_rate: $@recipe['learning_rate']
necks: $@recipe['necks']
minutes: null  # If set, training ends after this long even if it has steps left.
start_from: null  # A .pt file of weights to fine-tune.
epoch_length: $min(500, @steps)

network: $@networks[@name].to(@device, memory_format=torch.channels_last)
networks: {detector: '@detector_def', distance: '@distance_def', triplet: '@triplet_def', polar: '@polar_def'}
lesson:
  _target_: $'polarwall.training.' + @recipe['lesson']
bank:
  _target_: polarwall.training.bank.Bank
  folder: '@bank_dir'
  make:
    _target_: $'polarwall.training.examples.' + @recipe['examples']
    _mode_: callable
  necks: '@necks'
  seed: '@seed'
simulation: $@bank.fill(@simulators)
loader:
  _target_: torch.utils.data.DataLoader
  dataset:
    _target_: polarwall.training.lesson.Batches
    bank: '@bank'
    lesson: '@lesson'
    size: '@batch_size'
  batch_size: null
  num_workers: $2 if @on_gpu else 0
  pin_memory: '@on_gpu'
optimizer:
  _target_: torch.optim.AdamW
  params: $@network.parameters()
  weight_decay: 0.03
  fused: '@on_gpu'
epochs: $-(-@steps // @epoch_length)
trainer:
  _target_: SupervisedTrainer
  device: '@device'
  max_epochs: '@epochs'
  epoch_length: '@epoch_length'
  train_data_loader: '@loader'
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
      checkpoint: $@output_dir + '/checkpoints/' + @name + '.pt'
      weights: $@output_dir + '/models/' + @name + '.pt'
      start: '@start_from'
      parts: {network: '@network', optimizer: '@optimizer'}

initialize:
  - $setattr(torch.backends.cudnn, 'benchmark', @name == 'polar')
  - '@simulation'
run:
  - $@trainer.run()
