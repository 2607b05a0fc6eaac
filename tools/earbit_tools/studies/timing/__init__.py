"""What onsets add: real shots in a city, and saws and shots in an emulated forest."""
