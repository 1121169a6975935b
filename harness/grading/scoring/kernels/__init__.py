"""Run cells in a new kernel, within limits, and in a sandbox where there is one.

In the grader's process:   launch.py starts a kernel, and execute.py talks to it.
In a process of its own:   warm.py loads the libraries once, and forks each kernel. Linux only.
In the kernel's process:   process.py. It joins the sandbox that sandbox.py has built.
"""
