# The container's manifests are made from this file. A site's settings may be added to it, or replace it.
application:
  title: polarwall
  version: 0.2.0
  input-formats: [file]
  output-formats: [file]
resources:
  cpu: 2
  gpu: 1
  memory: 4Gi
  gpuMemory: 4Gi
