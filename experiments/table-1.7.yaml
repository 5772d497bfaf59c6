# The thesis's table 1.7: VGG19 on four label versions.
extends: [vgg19, label-versions]
