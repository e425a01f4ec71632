import { createServer } from "node:http";
import { answer } from "./clients.mjs";

createServer((request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", async () => response.end(await answer(JSON.parse(Buffer.concat(chunks)))));
}).listen(process.env.PORT, "127.0.0.1");
