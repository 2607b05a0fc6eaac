"""Fusion rules decide from all the bits of a round whether there is a source at all.

To add one, subclass `earbit.inference.detection.base.FusionRule` in a new file and list it here.
"""

FUSION_RULES = {
    "scan": "earbit.inference.detection.scan:Scan",
    "counting": "earbit.inference.detection.counting:Counting",
    "lvdf": "earbit.inference.detection.lvdf:LocalVote",
    "wdf": "earbit.inference.detection.wdf:Weighted",
}
