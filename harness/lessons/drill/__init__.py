"""The drill: judge a handler, break it, and repair it. Each file uses only those below it.

practice.py     the rounds: their stages, what is dealt next, and what the learner finds and misses
judging.py      runs a handler on a stream, and judges streams and repairs
handlers.py     makes a handler from skeletons.toml and words.toml
"""
