# For tennis: each player goes to where the ball will land.
_target_: rlrun.agents.baselines.Scripted
