# Settings drawn at random from intervals and choices.
defaults: [grid, _self_]
method: random
leaders: 3
prune: true
trials: 20                # How many settings to try.
seed: 0                   # The search's own seed.
spaces:                   # The space that each agent searches when you type no interval or choice, less any
                          # key that you fix. An agent with no space takes the space of the agent that it
                          # builds on. The spaces are in conf/sweep/random.yaml.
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
  rainbow:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.n_step=choice(1,3,5,10)
    - agent.batch_size=choice(64,128,256)
    - agent.tau=tag(log,interval(0.002,0.1))
    - agent.replay.alpha=choice(0.3,0.5,0.7)
  pqn:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.gae_lambda=choice(0.3,0.65,0.8,0.95)
    - agent.epochs=choice(1,2,4)
    - schedule.epsilon.end=tag(log,interval(0.001,0.1))
  a2c:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.gae_lambda=choice(0.8,0.9,0.95,1.0)
    - agent.update_every=choice(40,64,160,320)
    - agent.entropy_weight=tag(log,interval(1e-4,0.05))
  reinforce:
    - agent.lr=tag(log,interval(3e-4,1e-2))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.update_every=choice(256,1024,4096)
    - agent.entropy_weight=tag(log,interval(1e-4,0.05))
  sac:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.n_step=choice(1,2,3,5)
    - agent.batch_size=choice(64,128,256)
    - agent.tau=tag(log,interval(0.002,0.1))
    - agent.entropy_per_number=choice(-0.5,-1.0,-2.0,-3.0)
  ddpg:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.n_step=choice(1,2,3,5)
    - agent.batch_size=choice(64,128,256)
    - agent.tau=tag(log,interval(0.002,0.1))
    - agent.noise_sigma=tag(log,interval(0.03,0.5))
  maddpg:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.9,0.95,0.98,0.99)
    - agent.n_step=choice(1,2,3,5)
    - agent.tau=tag(log,interval(0.002,0.1))
    - agent.noise_sigma=tag(log,interval(0.03,0.5))
    - agent.actor_lr_factor=choice(0.1,0.3,1.0)
  qmix:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - agent.n_step=choice(1,2,3,5)
    - agent.batch_size=choice(64,128,256)
    - agent.tau=tag(log,interval(0.002,0.1))
    - schedule.epsilon.end=tag(log,interval(0.001,0.1))
  q_learning:
    - agent.lr=tag(log,interval(0.02,0.8))
    - agent.gamma=choice(0.95,0.98,0.99,0.995)
    - schedule.epsilon.end=tag(log,interval(0.001,0.1))
    - schedule.epsilon.length=choice(0.1,0.3,0.6)
  value_iteration:
    - agent.gamma=interval(0.9,0.999)
  neat:
    - agent.population=choice(50,150,300)
    - agent.add_node=tag(log,interval(0.01,0.3))
    - agent.add_link=tag(log,interval(0.02,0.5))
    - agent.nudge_size=tag(log,interval(0.1,1.0))
    - agent.survival=choice(0.1,0.2,0.4)
  bc:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.batch_size=choice(64,128,256)
  td3_bc:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.alpha=tag(log,interval(0.5,10))
    - agent.n_step=choice(1,3,5)
    - agent.tau=tag(log,interval(0.005,0.1))
  iql:
    - agent.lr=tag(log,interval(1e-4,5e-3))
    - agent.beta=tag(log,interval(0.2,3))
    - agent.expectile=choice(0.6,0.7,0.8,0.9)
    - agent.n_step=choice(1,3,5)
