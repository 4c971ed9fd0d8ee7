# SAC with critics of quantiles, whose highest estimates are dropped.
# The paper is Kuznetsov et al., 2020, "Controlling Overestimation Bias with Truncated Mixture of Continuous
# Distributional Quantile Critics". Its `loss` is the sum of the critics' quantile Huber losses.
defaults: [sac, _self_]
critics: 2
quantiles: 25
