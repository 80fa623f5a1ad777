"""Trains what the papers' encoders and networks need: word vectors, an LSTM, a network a word."""
