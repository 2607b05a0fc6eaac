"""From the fixes of single rounds to tracks and incidents. `earbit.pipeline` joins the parts."""
