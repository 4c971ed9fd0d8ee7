# The network of Mnih et al. (2015), for 84x84 images.
defaults: [cnn, _self_]
convs: [[32, 8, 4], [64, 4, 2], [64, 3, 1]]
padding: valid
hidden: [512]
