"""Ray: the only subpackage that imports it."""
