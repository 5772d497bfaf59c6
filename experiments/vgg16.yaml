# The thesis's VGG16. Without batch norm it needs a lower rate than ResNet34.
extends: resnet34
model:
  name: vgg16.tv_in1k
optim:
  lr: 2e-5
