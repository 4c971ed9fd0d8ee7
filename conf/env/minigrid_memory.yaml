# See an object, and then walk to its like at the end of a hall. Needs the extra minigrid.
defaults: [gym, _self_]
id: MiniGrid-MemoryS7-v0
