"""From text to tokens, the same way in training and afterwards."""
