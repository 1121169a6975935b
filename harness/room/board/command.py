"""The `room` command: run the board until Ctrl-C."""

import asyncio
import ipaddress
import re
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from tornado.netutil import bind_sockets

from harness.room.board.drawing import Pages
from harness.room.board.file import RoomFile, opened
from harness.room.board.limits import LimitedServer
from harness.room.board.server import Service, application
from harness.room.board.simulation import SPEED, SimulatedClass

PORT = 8643
EVERY_ADDRESS = ("0.0.0.0", "::")
VIRTUAL = re.compile(r"(?i)docker|br-|bridge|veth|virbr|vmnet|vmware|vbox|virtualbox|u?tun|wg|tail")


def room(
    host: str, port: int | None, file: Path, *, url: str | None, site: Path | None, simulate: bool
) -> int:
    if url is not None and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise ValueError("--url is the proxy's address, such as https://example.org/room")
    if site is not None and not (site / "lab" / "index.html").is_file():
        raise ValueError(f"There is no browser edition in {site}. The command `site` builds one.")
    with opened(None if simulate else file) as kept, suppress(KeyboardInterrupt):
        links = kept.room.links
        sockets = _listen(host, port, links.port)
        links.port = sockets[0].getsockname()[1]
        kept.save()
        here, *others = (f"http://{address}:{links.port}" for address in _addresses(host))
        base, code = (url or here).rstrip("/"), f"{links.code[:4]}-{links.code[4:]}"
        lines = [f"Join: {base}/{code}", f"Board: {base}/board/{links.board}", ""]
        lines.append("The board shows names, so give its link only to helpers.")
        if url:
            lines.append(f"Have the proxy pass {base} on to {here}")
            lines.append(f"Without the proxy, the join link is {here}/{code}")
        elif others:
            lines.append(f"If students cannot reach it, use {' or '.join(others)} in the links.")
        elif _is_loopback(sockets[0].getsockname()[0]):
            lines.append("Only this machine can reach it. For your network, add --host 0.0.0.0")
        if simulate:
            lines.append(f"This class is simulated, at {SPEED} times the speed. Nothing is kept.")
        else:
            lines.append(f"The room is kept in {file.resolve()}")
        clock = _fast_clock() if simulate else time.time
        pages = Pages(kept.room, clock, f"{base}/{code}", site is not None, simulate)
        banner = "\n".join([*lines, "Ctrl-C stops it."])
        # Tornado's own kind of loop. With Windows' default, Ctrl-C can print a traceback.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(_serve(kept, pages, sockets, urlsplit(base).path, site, banner))
    return 0


async def _serve(
    kept: RoomFile,
    pages: Pages,
    sockets: list[socket.socket],
    prefix: str,
    site: Path | None,
    banner: str,
) -> None:
    server = LimitedServer(application(Service(kept, pages), prefix, site))
    server.add_sockets(sockets)
    simulated = SimulatedClass(kept.room, pages.clock()) if pages.simulated else None
    print(banner, flush=True)
    try:
        while True:  # Short waits also let Ctrl-C through on Windows.
            if simulated:
                simulated.play_until(pages.clock())
            await asyncio.sleep(0.2)
    finally:
        server.stop()
        await server.close_all_connections()


def _listen(host: str, port: int | None, last_time: int) -> list[socket.socket]:
    """The port is part of the links, so a room keeps its port unless it is given another."""
    wanted = port or last_time or (PORT if port is None else 0)
    try:
        return bind_sockets(wanted, host, backlog=1024)
    except (OSError, UnicodeError) as error:
        raise OSError(
            f"Cannot listen on {host}, port {wanted}: {getattr(error, 'strerror', error)}."
            " Give another --port, or a --host that is an address of this machine."
        ) from None


def _addresses(host: str) -> list[str]:
    """Those by which the server can be reached, with the likeliest first."""
    if host not in EVERY_ADDRESS:
        return [f"[{host}]" if ":" in host else host]
    family, status = socket.AF_INET6 if ":" in host else socket.AF_INET, psutil.net_if_stats()
    found = sorted(
        (bool(VIRTUAL.match(name)), each.address)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == family and name in status and status[name].isup
        if not (_is_loopback(each.address) or ipaddress.ip_address(each.address).is_link_local)
    )
    hosts = [address for _, address in found] or ["::1" if ":" in host else "127.0.0.1"]
    return [_addresses(each)[0] for each in hosts]


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _fast_clock() -> Callable[[], float]:
    start = time.time()
    return lambda: start + SPEED * (time.time() - start)
