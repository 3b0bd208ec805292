// Prints each event of ContextPulse's namespace as a line of JSON, with the real client.
const [library, url, transport, headers] = process.argv.slice(2);
const socket = require(library).io(`${url}/events`, {
  transports: [transport],
  extraHeaders: JSON.parse(headers),
});
socket.onAny((name, payload) => console.log(JSON.stringify([name, payload])));
socket.on("connect_error", (error) => console.log(`refused: ${error.message}`));
