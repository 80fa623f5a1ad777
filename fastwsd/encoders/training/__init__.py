"""Trains the papers' encoders on plain text: word vectors and an LSTM."""
