"""Workers on this machine, for `mdts run`."""
