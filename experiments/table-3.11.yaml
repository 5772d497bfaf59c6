# The three networks of the thesis's tables 3.11, 3.12 and 4.1 to 4.3, with a holdout to compare on.
extends: resnet34
data:
  holdout: 0.25  # five of the release's twenty groups, the fewest that give an interval
  task: binary
sweep:
  network:
    VGG16: {model.name: vgg16.tv_in1k, optim.lr: 2e-5}
    VGG19: {model.name: vgg19.tv_in1k, optim.lr: 2e-5}
    ResNet34: {model.name: resnet34.tv_in1k}
