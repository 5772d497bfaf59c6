# The thesis's table 1.6: VGG16 on four label versions.
extends: [vgg16, label-versions]
