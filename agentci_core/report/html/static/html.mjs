// Provides the template tag. Whatever is put into a template becomes a text node or an attribute's value, never markup.
import htm from "htm";
import { h } from "preact";
import { visible } from "format";

const shown = (child) => (typeof child === "string" ? visible(child) : child);

export const html = htm.bind((type, props, ...children) => h(type, props, ...children.map(shown)));
