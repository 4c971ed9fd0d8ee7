# Land a craft between two flags. Needs the box2d extra.
defaults: [gym, _self_]
id: LunarLander-v3
