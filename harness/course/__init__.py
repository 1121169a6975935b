"""Running the course: the working folder, JupyterLab, the pre-flight check, and releases."""
