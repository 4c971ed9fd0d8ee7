# One-hot vectors of many states take longer to make than the step that they describe.
env: {read_as: state}
