"""The dimensions and constants of the built-in models, which every framework must use alike."""

LSTM_INITIAL_RANGE = 0.05
# For each stage, the filters and the number of blocks.
RESNET20_STAGES = [(16, 3), (32, 3), (64, 3)]
# For each stage, the filters and the number of convolutions.
VGG_A_STAGES = [(64, 1), (128, 1), (256, 2), (512, 2), (512, 2)]
# For each block, the filters of: 1x1; 3x3 reduction, 3x3; 5x5 reduction, 5x5; pool projection.
GOOGLENET_STAGES = [
    [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
    [
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ],
    [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
]
