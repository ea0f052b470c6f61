// A script that records a call inside a context, and ends without a flush. Its argument says how it loads the client.
async function main() {
  const { Meter } = process.argv[2] === "import" ? await import("cachemeter-client") : require("cachemeter-client");
  const meter = new Meter();
  await meter.context({ user: "u" }, async () => {
    await new Promise((resolve) => setTimeout(resolve, 1));
    meter.record({ model: "m", usage: { input_tokens: 1 } });
  });
  if (process.env.THEN === "exit") {
    process.exit();
  }
}

if (process.env.THEN === "older Node") {
  process.getBuiltinModule = undefined;
}
main();
