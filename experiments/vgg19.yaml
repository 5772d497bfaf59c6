# The thesis's VGG19. Without batch norm it needs a lower rate than ResNet34.
extends: resnet34
model:
  name: vgg19.tv_in1k
optim:
  lr: 2e-5
