# While the policy is still clumsy, a long horizon can make ending the episode look cheaper than going on.
schedule:
  discount: {shape: linear, start: 0.95, length: 0.3}
