"""How behaviour and signals follow from a rule: the terms of the likelihood."""
