# The keys of the critics that SAC, TQC, DDPG and TD3 share.
# With more critics than twins, or with quantiles, the actor climbs the mean of all the critics' values.
twin_critics: true        # Whether a target takes the lower of two critics' values. An ensemble draws the two
                          # for each update (Chen et al., 2021). With false, a target takes the critics' mean.
critics: null             # How many critics there are. null means 2 with twin_critics, and otherwise 1.
critic_layer_norm: null   # Whether the critics have layer norm, where the actor has none. It keeps their
                          # values bounded far from the data. null turns it on for more than two critics.
quantiles: 1              # How many quantiles of the return each critic learns. With 1, it learns the mean.
                          # Quantiles overlook an outcome that is much rarer than 1 in this number.
dropped_quantiles: 2      # How many of the highest pooled quantiles a target drops, for each critic.
