"""An autograder for Gradescope. build.py packs it, and the other files run in the container."""
