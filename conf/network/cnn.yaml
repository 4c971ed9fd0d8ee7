# A small stack of convolutions, then dense layers. The default for images.
defaults: [mlp, _self_]
convs: [[16, 8, 4], [32, 4, 2]]   # [channels, kernel, stride] for each convolution
padding: same             # same pads each side by (kernel - 1) // 2; valid does not pad
conv_batch_norm: false    # batch norm after each convolution
reuse_patches: true       # on a CPU, work out equal patches of a batch's images once; needs a first kernel of 8
centre_pixels: false      # scale pixels to [-2, 2], in place of [0, 1]; this turns reuse_patches off
hidden: [128]             # widths of the dense layers
