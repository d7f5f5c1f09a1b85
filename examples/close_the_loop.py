"""The whole loop with a real machine: guide it, import its digs, learn its soil, and plan again.

`StandIn` is what you replace. It digs a trench, and writes its files into the folder `site`.
"""

from stand_in import StandIn

import earthdog
from earthdog.connection import connect

DIGS = 20
machine = StandIn("site", job="trench", soil="soft-over-hard", seed=3)

# Out to the machine: each of the policy's actions becomes a move, or a motion of the joints.
with connect() as server:
    pose = earthdog.Pose(*machine.pose())
    site = earthdog.Worksite("site/survey.tif", "site/design.tif", pose, server=server)
    policy = earthdog.load_policy("scripted", site=site)
    policy.reset()
    observation = earthdog.observe(machine.scan(), pose, site)
    while machine.digs < DIGS:
        action, path, force_kn, scan = policy.act(observation), None, None, None
        try:
            if move := earthdog.action_to_move(action, pose, site):
                if move.parks:
                    break
                machine.drive(move.to)
            else:
                arc = earthdog.action_to_arc(action, observation, pose, site)
                motion = earthdog.arc_to_trajectory(arc, pose, server)
                # A controller would follow `motion`. The stand-in follows the arc.
                path, force_kn, scan = machine.dig(arc)
        except earthdog.UserError as refusal:
            print(refusal)  # The next observation tells the policy, which tries something else.
        pose = earthdog.Pose(*machine.pose())
        observation = earthdog.observe(scan, pose, site, executed=path, force_kn=force_kn)
print(f"guided {machine.digs} digs, the last with a motion of {motion.times_s[-1]:.1f} s")

# In from the machine.
print("imported", earthdog.import_log("site", "runs/monday")["digs"], "digs")

# The soil from the digs.
for band in earthdog.predict_soil("runs/monday", out="soil.toml")["by_depth"]:
    print("{from_m:.2f} to {to_m:.2f} m: {kpa:.0f} kPa ({low:.0f} to {high:.0f})".format_map(band))

# How wrong is the simulator?
compared = earthdog.compare_recording("runs/monday", "soil.toml")
for name in "volume_m3", "force_kn", "seconds":
    print(f"{name}: {compared[name]['ratio']:.2f} times the simulator's")

# Plan again.
rest = earthdog.plan("runs/monday", out="runs/tuesday", domain="soil.toml")
print("left: {cut_m3:.1f} m3, in {hours:.2f} hours".format_map(rest))
