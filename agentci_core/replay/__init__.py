"""Records the model calls of a trial, and answers a later trial from them."""
