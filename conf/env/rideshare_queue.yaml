# Ride-sharing for one dispatcher, who gives the passengers their cars one after another.
# The instances and the duration are those of env=rideshare, but each choice can allow for the earlier ones.
# The dispatcher sees the next ride's length, the share of passengers still waiting and the longest route so
# far. For each car it sees the distance to the pick-up, and how far the car would have driven by then. These
# distances count cells, so the costs stay hidden. A reward is minus what its passenger adds to the duration.
# With `variable`, an absent car's action stands for a car that is there.
defaults: [rideshare, _self_]
_target_: rlrun.envs.builtin.rideshare_queue.QueueSpec
