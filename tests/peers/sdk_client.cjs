// The official TypeScript SDK as a client: MODE, then a URL or a command. Prints whether each call failed.
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main(mode, command, ...args) {
  const client = new Client({ name: "typescript", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    command.startsWith("http")
      ? new StreamableHTTPClientTransport(new URL(command))
      : new StdioClientTransport({ command, args, env: process.env }),
  );
  await client.listTools();
  const failed = [];
  for (const [name, message] of [["echo", "hi"], ["echo", 7], ["wipe"]]) {
    failed.push(Boolean((await client.callTool({ name, arguments: { message } })).isError));
  }
  await client.close();
  console.log(JSON.stringify(failed));
}

main(...process.argv.slice(2));
