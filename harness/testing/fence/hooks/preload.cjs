// Hooks in Node's HTTP clients, which mostly ignore proxy variables. NODE_OPTIONS loads this file.
// As in sitecustomize.py, each request is described to the sweep, which says where it goes.
"use strict";
const http = require("node:http");
const net = require("node:net");
const Module = require("node:module");
const timers = require("node:timers/promises");

const SWEEP = process.env.HALF_SENTENCE_SWEEP;
if (!SWEEP) return;
const ADDRESS = { host: "127.0.0.1", port: Number(SWEEP.split(":")[2]) };
const LONGEST_BODY = 15 * 1024 * 1024;
const PLAIN = { "content-type": "application/json" }; // Any other header may hold a key.
const isOurs = (url) => url.startsWith(`${SWEEP}/`);

// The sweep's path that gets this request instead, or "" to leave it alone.
async function ask(method, url, body = "") {
  const line = `${method.toUpperCase()} ${url.split("?")[0]}\n`;
  const question = Buffer.from(line + (Buffer.byteLength(body) < LONGEST_BODY ? body : ""));
  const socket = net.connect(ADDRESS);
  socket.write(`POST /.fence/ask HTTP/1.0\r\nContent-Length: ${question.length}\r\n\r\n${question}`);
  let answer = "";
  for await (const part of socket) answer += part;
  if (!answer.includes("\r\n\r\n")) throw new Error("The sweep has ended.");
  return answer.split("\r\n\r\n")[1];
}

const realFetch = globalThis.fetch;
if (realFetch) globalThis.fetch = async function fetch(input, init) {
  const url = String(input?.url ?? input);
  if (isOurs(url) || !/^\s*https?:/i.test(url)) return seen(await realFetch(input, init));
  const request = new Request(input, init);
  const isText = /json|text\/plain/.test(request.headers.get("content-type") ?? "");
  const body = request.body && isText ? await request.clone().text() : undefined;
  const path = await ask(request.method, request.url, body);
  if (!path) return realFetch(request, { ...init, body: undefined, headers: undefined });
  const { method } = request;
  const signal = init?.signal ?? input.signal;
  return seen(await realFetch(SWEEP + path, { method, signal, body, headers: PLAIN }));
};

// http and https. Until a request has its socket, what is written to it waits in `outputData`.
const { addRequest } = http.Agent.prototype;
http.Agent.prototype.addRequest = function (request, options, ...rest) {
  const host = net.isIPv6(request.host) ? `[${request.host}]` : request.host;
  const url = request.path.startsWith("/") ? `http://${host}:${options.port}${request.path}` : request.path;
  const goOn = () => addRequest.call(this, request, options, ...rest);
  if (isOurs(url) || options.socketPath || request.method === "CONNECT") return goOn();
  setImmediate(async () => {
    const written = request.outputData.map((each) => each.data).join("");
    const body = written.slice(written.indexOf("{", written.indexOf("\r\n\r\n")), written.lastIndexOf("}") + 1);
    // If the sweep has gone, connecting to it gives the request its error.
    const path = await ask(request.method, url, body).catch(() => "/");
    if (!path) return goOn();
    // Its head may be written already, so a line before it gives the sweep the new path.
    const socket = net.connect(ADDRESS);
    socket.write(`DIVERTED ${path} HTTP/1.1\r\n\r\n`);
    socket.once("free", () => socket.destroy()).setTimeout(request.timeout ?? 0);
    request.onSocket(socket);
  });
};

// The undici package, whose clients all pass through one method.
const { load } = Module.prototype;
Module.prototype.load = function (file) {
  load.call(this, file);
  if (!/undici[\\/]lib[\\/].*dispatcher-base\.js$/.test(file)) return;
  const { dispatch } = this.exports.prototype;
  const undici = () => this.require(file.replace(/lib[\\/](dispatcher[\\/])?[^\\/]*$/, "index.js"));
  const ASKED = Symbol("asked");
  this.exports.prototype.dispatch = function (options, handler) {
    const url = options.origin ? new URL(options.origin).origin + options.path : "";
    if (!url || isOurs(url) || options[ASKED] || options.method === "CONNECT") {
      return dispatch.call(this, options, handler);
    }
    (async () => {
      let { body, method } = options;
      const isJson = /json/.test(JSON.stringify(options.headers ?? ""));
      if (isJson && body?.[Symbol.asyncIterator]) body = await require("node:stream/consumers").buffer(body);
      const text = typeof body === "string" || Buffer.isBuffer(body) ? String(body) : "";
      const path = await ask(method, url, text);
      if (!path) return dispatch.call(this, { ...options, body, [ASKED]: true }, handler);
      new (undici().Client)(SWEEP).dispatch({ path, method, body: text, headers: PLAIN }, handler);
    })().catch((error) => (handler.onError ? handler.onError(error) : handler.onResponseError(null, error)));
    return true;
  };
};

// A client that we do not know is stopped as it looks up an outside web server.
const { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (...given) {
  const [options, callback] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
  if (![80, 443].includes(Number(options.port))) return connect.apply(this, given);
  const real = options.lookup ?? require("node:dns").lookup;
  const lookup = (host, how, done) =>
    ask("CONNECT", `//${host}`).then(
      (path) => (path ? done(new Error(`The sweep does not let a request reach ${host}.`)) : real(host, how, done)),
      done,
    );
  return connect.call(this, { ...options, lookup }, callback ?? undefined);
};

// A back-off and a deadline are both just timers. So the first timer after an HTTP error ends
// early only if the program is waiting for nothing else, which leaves a deadline nothing to cut off.
const realTimeout = globalThis.setTimeout;
const realPause = timers.setTimeout;
let failedAt = -Infinity;

function seen(response) {
  failedAt = response.headers.has("x-no-pause") ? performance.now() : -Infinity;
  return response;
}

function whenIdle(timer, end) {
  const failure = failedAt;
  if (performance.now() - failure > 1000) return;
  const look = () => {
    if (failedAt !== failure || performance.now() - failure > 1000) return;
    if (timer._destroyed || !timer.hasRef()) return;
    // Standard output is always open.
    const awaited = process.getActiveResourcesInfo?.().filter((kind) => !/^(TTY|Pipe)Wrap/.test(kind));
    if (awaited?.join() !== "Timeout") return realTimeout(look, 5).unref();
    failedAt = -Infinity;
    clearTimeout(timer);
    end();
  };
  realTimeout(look, 5).unref();
}

timers.setTimeout = (delay, value, options) => {
  if (options || performance.now() - failedAt > 1000) return realPause(delay, value, options);
  return new Promise((resolve) => setTimeout(resolve, delay, value));
};

globalThis.setTimeout = Object.assign(function setTimeout(callback, delay, ...values) {
  const timer = realTimeout(callback, delay, ...values);
  whenIdle(timer, () => callback(...values));
  return timer;
}, realTimeout);
