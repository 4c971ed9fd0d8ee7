# Rock a weak car up a hill.
defaults: [gym, _self_]
id: MountainCar-v0
