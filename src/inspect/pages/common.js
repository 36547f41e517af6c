"use strict";
// Whatever comes from DATA enters the page as a text node, never as markup.
const DATA = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

const shorten = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const largest = (numbers, least = 0) => numbers.reduce((a, b) => Math.max(a, b), least);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
