"""Drawing clash-free conformers from a policy."""
