# Swing a two-link arm above a line.
defaults: [gym, _self_]
id: Acrobot-v1
