# A short, gentle run from trained weights, as `polarwall train` does by default. Read it after train.yaml.
fine_tunes:
  detector: {steps: 400, batch_size: 16, learning_rate: 0.0002, necks: 128}
  distance: {steps: 400, batch_size: 24, learning_rate: 0.0003, necks: 128}
  triplet: {steps: 200, batch_size: 24, learning_rate: 0.0002, necks: 128}
  polar: {steps: 500, batch_size: 32, learning_rate: 0.0003, necks: 256}
recipe: $@recipes[@name] | @fine_tunes[@name]
save_every: 100
simulate_first: true
shard_necks: 8
