// Usage: node typescript_client.cjs URL, or COMMAND ARGUMENTS…. Prints what it saw, as JSON.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main([command, ...args]) {
  const client = new Client({ name: "typescript", version: "1" });
  await client.connect(
    command.startsWith("http:")
      ? new StreamableHTTPClientTransport(new URL(command))
      : new StdioClientTransport({ command, args, env: process.env }),
  );
  const call = (name, more) => client.callTool({ name, arguments: { session_id: "ts", ...more } });
  const { tools } = await client.listTools();
  await call("add_message", { role: "user", content: "A narwhal 語" });
  const found = await call("hybrid_search_context", { query: "narwhal" });
  const refused = await call("get_token_ready_context", { token_budget: -1 });
  await client.close();
  console.log(JSON.stringify({ tools: tools.length, found, refused }));
}

main(process.argv.slice(2));
