# Swing a pendulum upright, with a continuous torque.
defaults: [gym, _self_]
id: Pendulum-v1
