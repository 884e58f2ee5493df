# The decoder of Wu et al., for photographs, in place of the direct one. It is read after train.yaml.
network_def:
  _target_: polarwall.vessel_tree.learning.dictionary.DictionaryTracer
  examples: '@examples'
  side: 12
  entries: 2048
  colours: $@recipe['colours']
  widths: $@recipe['widths']
  fine_blocks: $@recipe['fine_blocks']
