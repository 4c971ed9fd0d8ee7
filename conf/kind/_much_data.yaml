# For an offline agent with 200,000 recorded steps or more: wider layers, more passes and a lower rate.
# Images take the rate alone.
train: {steps: 80000}
network: {hidden: [128, 128]}
agent: {lr: 0.001}
