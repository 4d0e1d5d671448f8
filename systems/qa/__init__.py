"""Systems that ask a question for each type, and find its answers in the text."""
