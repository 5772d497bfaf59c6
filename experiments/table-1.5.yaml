# The thesis's table 1.5: ResNet34 on four label versions.
extends: [resnet34, label-versions]
