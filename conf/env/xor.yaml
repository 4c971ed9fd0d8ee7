# Answer the four cases of exclusive or.
defaults: [gym, _self_]
id: rlrun/XOR-v0
