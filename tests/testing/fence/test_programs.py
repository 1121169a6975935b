"""A swept command: Python and Node through their hooks, and curl through the proxy."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.endpoint.practice.script import refusal
from harness.testing.redirect import for_program

pytestmark = pytest.mark.slow
CHAT = json.dumps({"model": "m", "messages": []})
PACKAGES = Path(os.environ.get("HALF_SENTENCE_NODE") or Path(__file__).parents[1] / "node")


def run(endpoint, program, *arguments, **variables):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    env = for_program(endpoint, ["shop.example"], os.environ | variables)
    done = subprocess.run([program, *arguments], env=env, capture_output=True, timeout=120)
    return done.stdout.decode() + done.stderr.decode()


def hosts(endpoint):
    return [note.replace("tried to ", "").split()[2] for note in endpoint.take_notes("")]


PYTHON = """
import os, socket, sys
print("light" if not {"httpx2", "asyncio", "json", "harness"} & set(sys.modules) else "heavy")
real = socket.getaddrinfo
socket.getaddrinfo = lambda host, *rest, **named: real("127.0.0.1", *rest, **named)
import httpx2, openai, ssl, sitecustomize
port, tls_port, certificate = sys.argv[1:]
http = httpx2.Client(trust_env=False)
fallback = openai.OpenAI(base_url=f"https://llm.example:{port}/v1", api_key="k", http_client=http)
for client in (openai.OpenAI(), fallback):
    print(client.chat.completions.create(model="m", messages=[]).choices[0].message.content)
print(httpx2.post(f"https://traces.example:{port}/runs").status_code)
print(httpx2.post(f"http://127.0.0.1:{port}/api/chat", json={"messages": []}).text)
tls = ssl.create_default_context(cafile=certificate)
print(httpx2.get(f"https://api.shop.example:{tls_port}", verify=tls).text, sitecustomize.WHOSE)
"""


def test_python(endpoint, server, tls_server, certificate, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("WHOSE = 'mine'")
    given = str(server.port), str(tls_server.port), str(certificate)
    out = run(
        endpoint, sys.executable, "-c", PYTHON, *given, PYTHONPATH=str(tmp_path), NO_PROXY="*"
    )
    assert out.split() == ["light", "swept", "swept", "403", "real", "real", "mine"], out
    assert [path for _, path, *_ in server.seen] == ["/api/chat"]
    assert server.seen[0][2]["Connection"] == "keep-alive"  # The sweep's proxy would change it.
    assert hosts(endpoint) == ["llm.example/v1/chat/completions.", "traces.example,"]


NODE = """
const dns = require("dns"), { lookup } = dns;
dns.lookup = (host, ...rest) => lookup("127.0.0.1", ...rest);
const { OpenAI } = require("openai"), undici = require("undici");
const [port, tlsPort] = process.argv.slice(1), chat = { model: "m", messages: [] };
const text = require("stream/consumers").text;
const headers = { "content-type": "application/json", authorization: "key" };
const options = (body) => ({ method: "POST", headers, body: JSON.stringify(body) });
const clients = [
  async (url, body) => (await fetch(url, options(body))).text(),
  async (url, body) => (await fetch(new Request(url, options(body)))).text(),
  async (url, body) => (await undici.fetch(url, options(body))).text(),
  async (url, body) => (await undici.request(url, options(body))).body.text(),
  (url, body) => new Promise((done) => require(url.split(":")[0])
    .request(url, options(body), (response) => done(text(response))).end(JSON.stringify(body))),
];
(async () => {
  const client = new OpenAI({ baseURL: `https://llm.example:${port}/v1` });
  console.log((await client.chat.completions.create(chat)).choices[0].message.content);
  for (const post of clients) {
    console.log(/swept/.test(await post(`https://llm.example:${port}/generate?key=k`, chat)));
    console.log(/private network/.test(await post(`https://traces.example:${port}/runs`, {})));
    console.log(await post(`http://127.0.0.1:${port}/api/chat`, [1]));
    console.log(await post(`https://api.shop.example:${tlsPort}/pay`, [1]));
  }
  const lookup = (host, how, done) => done(new Error("It got past."));
  require("tls").connect({ host: "other.example", port: 443, lookup })
    .on("error", (error) => console.log(/sweep/.test(error)));
})();
"""


def test_node(endpoint, server, tls_server, certificate):
    if not (PACKAGES / "node_modules" / "undici").is_dir():
        pytest.skip("run `npm ci` in tests/testing/node")
    variables = {
        "NODE_PATH": str(PACKAGES / "node_modules"),
        "NODE_EXTRA_CA_CERTS": str(certificate),
    }
    out = run(endpoint, "node", "-e", NODE, str(server.port), str(tls_server.port), **variables)
    assert out.split() == ["swept", *["true", "true", "real", "real"] * 5, "true"], out
    for _, _, headers, body in server.seen + tls_server.seen:
        assert (headers["authorization"], body) == ("key", b"[1]")
    assert len(server.seen) == 5
    assert hosts(endpoint) == [
        *("llm.example/generate.", "llm.example/v1/chat/completions."),
        *("other.example,", "traces.example,"),
    ]


NODE_PAUSES = """
const call = () => fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST" });
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
(async () => {
  await (await call()).text();
  await sleep(600_000);
  await (await call()).text();
  await require("timers/promises").setTimeout(600_000);
  await (await call()).text();
  const deadline = setTimeout(() => console.log("too early"), 600_000);
  await new Promise((done) => require("child_process").execFile(process.execPath, ["-v"], done));
  clearTimeout(deadline);
  console.log("done");
})();
"""


def test_node_skips_a_back_off_but_not_a_deadline(endpoint, monkeypatch):
    monkeypatch.setattr(endpoint, "_answer", lambda *_: refusal("openai-chat", 429, "Busy."))
    assert run(endpoint, "node", "-e", NODE_PAUSES) == "done\n"


def curl(endpoint, *arguments, **variables):
    return run(endpoint, "curl", "-q", "-sS", *arguments, **variables)


def test_curl(endpoint, server, tls_server, certificate):
    local = f"http://127.0.0.1:{server.port}"
    for base in (f"http://llm.example:{server.port}", local, endpoint.url):
        assert "swept" in curl(endpoint, "-d", CHAT, f"{base}/v1/chat/completions", no_proxy="*")
    assert "403" in curl(endpoint, f"https://llm.example:{tls_server.port}", NO_PROXY="*")
    assert not server.seen + tls_server.seen
    shop = f"https://api.shop.example:{tls_server.port}"
    assert curl(endpoint, "--cacert", str(certificate), shop) == "real"
    for method in ("POST", "PUT"):
        assert curl(endpoint, "-X", method, "-d", "row", f"{local}/rows?n=1") == "real"
        assert server.seen[-1][:2] + server.seen[-1][3:] == (method, "/rows?n=1", b"row")
    assert hosts(endpoint) == [
        *("127.0.0.1/v1/chat/completions.", "llm.example/v1/chat/completions.", "llm.example,")
    ]


def test_what_is_allowed_goes_on_through_the_users_own_proxy(endpoint, server):
    proxy = f"http://me:secret@127.0.0.1:{server.port}"
    assert curl(endpoint, "http://shop.example/stock", http_proxy=proxy) == "real"
    direct = f"http://shop.example:{server.port}/direct"
    assert curl(endpoint, direct, http_proxy=proxy, no_proxy=".shop.example") == "real"
    assert [(path, headers.get("Proxy-Authorization")) for _, path, headers, _ in server.seen] == [
        ("http://shop.example/stock", "Basic bWU6c2VjcmV0"),
        ("/direct", None),
    ]
