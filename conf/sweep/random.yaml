# Settings drawn at random from intervals and choices.
defaults: [grid, _self_]
method: random
leaders: 3
prune: true
trials: 20                # settings to try
seed: 0                   # the search's own seed
spaces:                   # what is searched, by agent, when no interval or choice is typed
  dqn:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.n_step=choice(1,3,5,10)
    - agent.batch_size=choice(64,128,256)
    - agent.tau=tag(log,interval(0.002,0.1))
    - schedule.epsilon.end=tag(log,interval(0.001,0.1))
  ppo:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.gae_lambda=choice(0.8,0.9,0.95,0.98)
    - agent.epochs=choice(2,4,8)
    - agent.entropy_weight=tag(log,interval(1e-4,0.05))
    - schedule.clip.start=choice(0.1,0.2,0.3)
