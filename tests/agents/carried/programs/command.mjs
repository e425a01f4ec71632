import { json } from "node:stream/consumers";
import { answer } from "./clients.mjs";

const text = await answer(await json(process.stdin));
process.stdout.write(text, () => process.exit()); // at once, as many programs do
