# A small stack of convolutions, then dense layers. The default for images.
# Pixels are scaled to [0, 1]. Stacked frames and colours become channels. Each image of a Dict has its own
# convolutions, and the other parts share a dense layer of 64 beside them.
defaults: [mlp, _self_]
convs: [[16, 8, 4], [32, 4, 2]]   # A list of [channels, kernel, stride], one for each convolution.
padding: same             # With same, each side is padded by (kernel - 1) // 2. With valid, there is no
                          # padding.
conv_batch_norm: false    # Whether each convolution has batch norm after it.
reuse_patches: true       # Whether a CPU computes each distinct patch of a batch's images only once. The
                          # results are those of plain convolutions, up to rounding. Plain convolutions take
                          # over from the first layer in which over 60% of the patches are distinct. The
                          # search runs on one thread, so many cores gain less. It needs a first kernel of 8,
                          # and then keeps the run on PyTorch.
centre_pixels: false      # Whether to scale pixels to [-2, 2], from which dense layers learn sooner. This
                          # turns reuse_patches off.
hidden: [128]             # The widths of the dense layers.
