// A person's client, on matrix-js-sdk and its Rust cryptography. Like Element in its strictest
// mode, it neither reads from nor writes to a device that its owner has not cross-signed.
// Each line of input is a call, and gets one line of output.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import * as sdk from "matrix-js-sdk";
import { OnlySignedDevicesIsolationMode } from "matrix-js-sdk/lib/crypto-api/index.js";

for (const level of ["log", "info", "debug", "trace", "warn", "error"]) console[level] = () => {};

let client;
const unpadded = (bytes) => bytes.toString("base64").replace(/=+$/, "");

// The SDK announces no event for most of what is waited for here.
async function until(check) {
  for (;;) {
    const found = await check();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}

const calls = {
  async start(baseUrl, userId, accessToken, deviceId) {
    client = sdk.createClient({ baseUrl, userId, accessToken, deviceId });
    await client.initRustCrypto({ useIndexedDB: false });
    client.getCrypto().setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
    await client.startClient();
    await until(() => client.isInitialSyncComplete());
    await client.getCrypto().bootstrapCrossSigning({ authUploadDeviceSigningKeys: (send) => send(null) });
  },

  async say(room, content, readers) {
    const crypto = client.getCrypto();
    await until(async () => client.getRoom(room) && (await crypto.isEncryptionEnabledInRoom(room)));
    for (const [user, device] of readers) {
      await until(async () => (await crypto.getDeviceVerificationStatus(user, device))?.signedByOwner);
    }
    return (await client.sendMessage(room, content)).event_id;
  },

  async seal(text) {
    const [key, iv] = [randomBytes(32), Buffer.concat([randomBytes(8), Buffer.alloc(8)])];
    const data = createCipheriv("aes-256-ctr", key, iv).update(text);
    return {
      v: "v2",
      url: (await client.uploadContent(data)).content_uri,
      key: { kty: "oct", alg: "A256CTR", ext: true, key_ops: ["decrypt"], k: key.toString("base64url") },
      iv: unpadded(iv),
      hashes: { sha256: unpadded(createHash("sha256").update(data).digest()) },
    };
  },

  async unseal(file) {
    const url = client.mxcUrlToHttp(file.url, undefined, undefined, undefined, false, true, true);
    const headers = { Authorization: `Bearer ${client.getAccessToken()}` };
    const data = Buffer.from(await (await fetch(url, { headers })).arrayBuffer());
    const [key, iv] = [Buffer.from(file.key.k, "base64url"), Buffer.from(file.iv, "base64")];
    return createDecipheriv("aes-256-ctr", key, iv).update(data).toString();
  },

  // With `patient`, it waits for the key. `shield` is 0 where Element would show no warning.
  async read(room, id, patient) {
    const event = await until(() => client.getRoom(room)?.findEventById(id));
    await client.decryptEventIfNeeded(event);
    if (patient) await until(() => event.getClearContent() && !event.isDecryptionFailure());
    if (event.isDecryptionFailure()) return { failure: event.decryptionFailureReason };
    const info = await client.getCrypto().getEncryptionInfoForEvent(event);
    return { ...event.getContent(), shield: info.shieldColour };
  },

  discard: (room) => client.getCrypto().forceDiscardSession(room),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...given] = JSON.parse(line);
  const answer = await calls[name](...given).then(
    (result) => ({ result: result ?? null }),
    (error) => ({ error: String(error.stack) }),
  );
  process.stdout.write(`${JSON.stringify(answer)}\n`);
}
process.exit();
