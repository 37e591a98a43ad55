"""`trainmark ab`: measures two states of the user's code against each other."""
