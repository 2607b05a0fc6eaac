"""From a round's reports to incidents. `earbit.locator` and `earbit.pipeline` join the parts."""
