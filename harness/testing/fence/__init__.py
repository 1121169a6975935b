"""Keep a swept app from making a real model call, or from sending a key anywhere.

`rule` decides where each request goes. `hooks` asks it from inside the HTTP clients of Python and
Node, and `proxy` asks it for all others. `process` sets these up here, and `programs` elsewhere.
"""
