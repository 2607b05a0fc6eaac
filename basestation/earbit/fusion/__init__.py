"""Fusion rules decide from all the bits of a round whether there is a source at all.

To add one, subclass `earbit.fusion.base.FusionRule` in a new file and list it here.
"""

FUSION_RULES = {
    "scan": "earbit.fusion.scan:Scan",
    "counting": "earbit.fusion.counting:Counting",
    "lvdf": "earbit.fusion.lvdf:LocalVote",
    "wdf": "earbit.fusion.wdf:Weighted",
}
