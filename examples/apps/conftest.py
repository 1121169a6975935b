"""pytest imports this first, so the apps' clients get a local address and a dummy key."""

from harness.testing import redirect_sdks

redirect_sdks()
