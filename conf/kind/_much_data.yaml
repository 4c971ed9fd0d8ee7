# For an offline agent with 200,000 recorded steps or more: wider layers, and more passes.
train: {steps: 80000}
network: {hidden: [128, 128]}
