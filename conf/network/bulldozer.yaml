# The bulldozer's original network, for 40x40 images.
defaults: [cnn, _self_]
convs: [[32, 8, 2], [64, 4, 2], [64, 3, 1]]
conv_batch_norm: true
hidden: [256]
init: small
