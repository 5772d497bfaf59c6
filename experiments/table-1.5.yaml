# The thesis's table 1.5: ResNet34 on four label versions. It needs readings with phases.
# For its tables 1.6 and 1.7, set model.name and optim.lr as in vgg16.yaml and vgg19.yaml.
extends: resnet34
sweep:
  version:
    phase1: {data.labels: phase1, data.task: binary}
    phase2: {data.labels: phase2, data.task: binary}
    phase3: {data.labels: phase3, data.task: binary}
    phase3-multiclass: {data.labels: phase3, data.task: multiclass}
