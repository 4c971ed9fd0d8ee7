# DQN on the bridge, exploring by LLL.
defaults: [q_learning_bridge, _self_]
agent: {pretrain: true, n_step: 1, batch_size: 32, warmup_steps: 100, update_every: 1, tau: 0.1}
