"""The whole job on a copy of a site: sound in, the shipped firmware and the daemon, alerts out."""
