"""The records that the stages share. Only the standard library is needed, so a worker can use them."""
