# Small kernels, then dense layers. The default for an outside environment's small grids and images.
defaults: [cnn, _self_]
convs: [[16, 3, 1], [32, 3, 2]]
