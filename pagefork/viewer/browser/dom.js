// Builds elements. Everything is an element or a text node, so nothing that a document says is ever read as HTML.

const data = JSON.parse(document.getElementById("data").textContent);
const MATHML = "http://www.w3.org/1998/Math/MathML";
const SVG = "http://www.w3.org/2000/svg";

// An attribute or a child that is false or missing is left out.
function make(tag, attributes = {}, children = [], namespace = undefined) {
  const element = namespace ? document.createElementNS(namespace, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach(([key, own]) => element.style.setProperty(key, own));
    else if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

// Builds a node that the Python side wrote, which is either text or a tag with its attributes and children.
function build(node, namespace = undefined) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  if (tag === "math") namespace = MATHML;
  return make(tag, attributes, children.map((child) => build(child, namespace)), namespace);
}

function button(text, onclick, attributes = {}) {
  return make("button", { type: "button", onclick, ...attributes }, [text]);
}

// Text that is set again loses its selection, and a screen reader says it again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Runs a change that may move the selected text to another place in the document, and selects that text again.
function keepingSelection(change) {
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  change();
  const isText = [anchorNode, focusNode].every((node) => node instanceof Text && node.isConnected);
  if (!isCollapsed && isText) getSelection().setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
}

// Brings an element into view by scrolling only `limit` and what is within it, and only if it is not in view already.
function reveal(element, limit) {
  const shift = (start, end, from, to) => {
    const isInView = (start >= from - 1 && end <= to + 1) || (start <= from && end >= to);
    return isInView ? 0 : start - from - Math.max((to - from - (end - start)) / 2, 0);
  };
  for (let frame = element.parentElement; limit.contains(frame); frame = frame.parentElement) {
    const own = element.getBoundingClientRect();
    const { left, top } = frame.getBoundingClientRect();
    frame.scrollLeft += shift(own.left, own.right, left, left + frame.clientWidth);
    frame.scrollTop += shift(own.top, own.bottom, top, top + frame.clientHeight);
  }
}

function saveFile(name, type, text) {
  const url = URL.createObjectURL(new Blob([text], { type: `${type};charset=utf-8` }));
  make("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

const percent = (share) => `${100 * share}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const joined = (...texts) => texts.filter(Boolean).join(" · ");
