"""Localizers turn a round in which a source was detected into a region and fixes.

To add one, subclass `earbit.inference.localizers.base.Localizer` in a new file and list it here.
"""

METHODS = {
    "bayes": "earbit.inference.localizers.bayes:Bayes",
    "red-s": "earbit.inference.localizers.red_s:RedS",
    "red-t": "earbit.inference.localizers.red_t:RedT",
    "fr": "earbit.inference.localizers.fr:FaultRecognition",
    "centroid": "earbit.inference.localizers.centroid:Centroid",
    "snap": "earbit.inference.localizers.snap:Snap",
}
