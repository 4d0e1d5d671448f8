"""What is compared with what, and the words that go with it."""
