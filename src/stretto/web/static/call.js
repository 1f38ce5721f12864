// A call with the assistant: the microphone, its voice, and a screen that is shared with it.

import { post, redraw } from "./client.js";

const RATE = 24000;
const LEAD = 0.04; // seconds that playback runs behind the network
const FRAME_MS = 1000;
const WIDEST = 1600;

/** `state` is null, "connecting" or "listening". It outlasts the page's views. */
export const call = { state: null, sharing: null };
let socket, release = () => {};

const stop = (stream) => stream?.getTracks().forEach((track) => track.stop());

export async function start() {
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true, noiseSuppression: true } });
  const [hearing, playing] = [new AudioContext(), new AudioContext({ sampleRate: RATE })];
  release = () => {
    [microphone, call.sharing].forEach(stop);
    [hearing, playing].forEach((context) => context.close());
    release = () => {};
    redraw(Object.assign(call, { state: null, sharing: null }));
  };
  try {
    await hearing.audioWorklet.addModule("/static/microphone.js");
    socket = Object.assign(new WebSocket((await post("/chat/calls")).url), { binaryType: "arraybuffer", onclose: release });
  } catch (error) {
    release();
    throw error;
  }
  const samples = new AudioWorkletNode(hearing, "microphone", { numberOfOutputs: 0 });
  samples.port.onmessage = ({ data }) => call.state === "listening" && socket.send(data);
  hearing.createMediaStreamSource(microphone).connect(samples);
  const speaker = player(playing);
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return speaker.play(new Int16Array(data));
    if (JSON.parse(data).type === "clear") speaker.clear();
    else redraw((call.state = "listening"));
  };
  redraw((call.state = "connecting"));
}

export function hangUp() {
  socket.onclose = null;
  socket.close();
  release();
}

function player(context) {
  const queued = new Set();
  let next = 0;
  return {
    play(samples) {
      const buffer = context.createBuffer(1, samples.length, RATE);
      buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
      const source = Object.assign(new AudioBufferSourceNode(context, { buffer }), { onended: () => queued.delete(source) });
      source.connect(context.destination);
      if (next < context.currentTime) next = context.currentTime + LEAD;
      source.start(next);
      next += buffer.duration;
      queued.add(source);
    },
    clear() {
      queued.forEach((source) => source.stop());
      next = 0;
    },
  };
}

/** The latest frame goes with whatever the user says next, if it has changed. */
export async function toggleSharing() {
  const send = (data) => call.state === "listening" && socket.send(JSON.stringify({ type: "screen", data }));
  if (call.sharing) return stop(call.sharing);
  const stream = await navigator.mediaDevices.getDisplayMedia({ video: true });
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true });
  const canvas = document.createElement("canvas");
  await video.play();
  redraw((call.sharing = stream));
  (function capture(last) {
    if (!stream.active) return redraw(send(""), (call.sharing = null));
    const scale = Math.min(1, WIDEST / video.videoWidth);
    Object.assign(canvas, { width: video.videoWidth * scale, height: video.videoHeight * scale });
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    const frame = canvas.toDataURL("image/jpeg", 0.8).split(",")[1];
    if (frame !== last) send(frame);
    setTimeout(capture, FRAME_MS, frame);
  })();
}
