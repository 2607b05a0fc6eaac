"""Localizers turn a round in which a source was detected into a region and fixes.

To add one, subclass `earbit.localizers.base.Localizer` in a new file and list it here.
"""

METHODS = {
    "bayes": "earbit.localizers.bayes:Bayes",
    "red-s": "earbit.localizers.red_s:RedS",
    "red-t": "earbit.localizers.red_t:RedT",
    "fr": "earbit.localizers.fr:FaultRecognition",
    "centroid": "earbit.localizers.centroid:Centroid",
    "snap": "earbit.localizers.snap:Snap",
}
