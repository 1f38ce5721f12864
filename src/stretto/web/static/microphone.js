// On the audio thread: the microphone as 16-bit samples at 16 kHz, in packets of 20 ms.

const [RATE, PACKET] = [16000, 320];

registerProcessor("microphone", class extends AudioWorkletProcessor {
  packet = new Int16Array(PACKET);
  filled = 0;
  sum = 0;
  count = 0;
  phase = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.sum += sample;
      this.count += 1;
      for (this.phase += RATE; this.phase >= sampleRate; this.phase -= sampleRate) this.put(this.count ? this.sum / this.count : sample);
    }
    return true;
  }

  put(mean) {
    this.packet[this.filled++] = Math.max(-1, Math.min(1, mean)) * 32767;
    this.sum = this.count = 0;
    if (this.filled < PACKET) return;
    this.port.postMessage(this.packet.slice().buffer);
    this.filled = 0;
  }
});
