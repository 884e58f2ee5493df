# Trains one network on simulation, and on labelled records if there are any. Choose it with --name; docs/training.md has the commands.
imports:
  - $import os
  - $import torch
name: polar
output_dir: runs
bank_dir: $@output_dir + '/bank'
seed: 0
simulators: $os.cpu_count()
simulate_first: false
shard_necks: 64
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')
on_gpu: $@device.type == 'cuda'

recipes:
  detector: {steps: 42000, batch_size: 64, learning_rate: 0.003, examples: slab, necks: 22016, lesson: finding.DetectorLesson}
  distance: {steps: 17000, batch_size: 24, learning_rate: 0.003, examples: slab, necks: 4992, lesson: finding.DistanceLesson}
  triplet: {steps: 6000, batch_size: 48, learning_rate: 0.002, examples: slab, necks: 4992, lesson: likeness.TripletLesson}
  polar: {steps: 40000, batch_size: 256, learning_rate: 0.003, examples: sections, necks: 47616, lesson: outlining.PolarLesson}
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
epoch_length: $min(@save_every, @steps)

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
  shard_necks: '@shard_necks'
simulation: $@bank.fill(@simulators, wait=@simulate_first)
shelf:
  _target_: polarwall.training.bank.Shelf
  _disabled_: $@labelled_dir is None
  folder: $os.path.join(str(@labelled_dir), 'training', @recipe['examples'])
held_out_loss:
  _target_: polarwall.training.lesson.HeldOutLoss
  _disabled_: $@labelled_dir is None
  shelf:
    _target_: polarwall.training.bank.Shelf
    folder: $os.path.join(str(@labelled_dir), 'held-out', @recipe['examples'])
  lesson: '@lesson'
loader:
  _target_: torch.utils.data.DataLoader
  dataset:
    _target_: polarwall.training.lesson.Batches
    examples:
      _target_: polarwall.training.bank.Mixture
      bank: '@bank'
      shelf: '@shelf'
      share: '@labelled_share'
      offsets_mm: '@offsets_mm'
    lesson: '@lesson'
    size: '@batch_size'
  batch_size: null
  num_workers: $2 if @on_gpu else 0
  pin_memory: '@on_gpu'
optimizer:
  _target_: torch.optim.AdamW
  params: $@network.parameters()
  weight_decay: 0.03
  fused: true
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
      folder: '@output_dir'
      name: '@name'
      start: '@start_from'
      held_out_loss: '@held_out_loss'
      parts: {network: '@network', optimizer: '@optimizer'}

initialize:
  - $setattr(torch.backends.cudnn, 'benchmark', @name == 'polar')
  - '@simulation'
run:
  - $@trainer.run()
finalize:
  - $@simulation and @simulation.terminate()
