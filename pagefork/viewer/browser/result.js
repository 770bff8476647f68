// Builds a file's result from the service's messages, and writes it in each format.

function newResult(fileName, { page_count, wanted, format_version }) {
  const sheets = Array.from({ length: wanted }, (_, index) => ({
    key: String(index + 1),
    name: `page ${index + 1}`,
    paper: fileName,
    aspect: 3 / 4,
    is_pending: true,
    sides: [{ title: "", regions: [], problems: [] }],
  }));
  // Each of these has the pieces that are settled, and one that the next page will replace.
  const pieces = () => ({ settled: [], open: undefined });
  return { page_count, format_version, sheets, pages: [], lost: [], markdown: pieces(), html: pieces(), preview: pieces() };
}

// Returns the sheet that the message changed, if any.
function receive(result, message) {
  const sheet = result.sheets[message.index];
  if (message.type === "image") Object.assign(sheet, { image: message.image, aspect: message.aspect });
  if (message.type === "region") {
    // A region comes twice if its page moves to another replica.
    const others = sheet.sides[0].regions.filter((region) => region.id !== message.region.id);
    sheet.sides[0].regions = blocksOf([...others, { ...message.region, is_provisional: true }]);
  }
  if (message.type === "page") {
    Object.assign(sheet, { sides: [message.side], is_pending: false, note: message.route && `route: ${message.route}` });
    result.pages.push(message.json);
    result.html_head = message.html_head;
    if (message.is_lost) result.lost.push(message.index + 1);
    for (const format of ["markdown", "html", "preview"]) {
      result[format].settled.push(message[format].settled);
      const { open } = message[format];
      result[format].open = message.adds_to_open ? result[format].open.concat(open) : open;
    }
  }
  return sheet;
}

const pagesRead = (result) =>
  result?.pages.map((page) => page.page_index + 1).filter((number) => !result.lost.includes(number)) ?? [];
const covers = (result, other) => new Set(pagesRead(other)).isSubsetOf(new Set(pagesRead(result)));
const hasContent = (result) =>
  pagesRead(result).length > 0 || result.sheets.some((sheet) => sheet.image || sheet.sides[0].regions.length);

function markUnfinishedPages(result) {
  const text = "the parse stopped before this page was finished";
  for (const sheet of result.sheets.filter((sheet) => sheet.is_pending)) {
    sheet.is_pending = false;
    sheet.sides[0].problems.push({ text, kind: text, ids: [] });
  }
}

// Says what the result lacks, and is empty if it is whole. It has only our own words, so every format can take it as it is.
function cutNotice({ pages, page_count, lost }) {
  const lacks = [
    pages.length < page_count && `it has ${pages.length} of the file's ${counted(page_count, "page")}`,
    lost.length && `page${lost.length > 1 ? "s" : ""} ${lost.join(", ")} could not be read`,
  ].filter(Boolean);
  return lacks.length ? `This result is cut: ${lacks.join(", and ")}.` : "";
}

const piecesOf = ({ settled, open }) => [...settled, open].filter((piece) => piece?.length);

const FORMATS = {
  Markdown: {
    suffix: "md",
    type: "text/markdown",
    write: (result, cut) => [...piecesOf(result.markdown), ...(cut ? [`> ${cut}\n`] : [])].join("\n"),
  },
  JSON: {
    suffix: "json",
    type: "application/json",
    write: ({ format_version, pages }, cut) => JSON.stringify({ format_version, cut: cut || undefined, pages }),
  },
  HTML: {
    suffix: "html",
    type: "text/html",
    write: (result, cut) =>
      [result.html_head, ...piecesOf(result.html), cut && `<blockquote>${cut}</blockquote>\n`].join(""),
  },
};

const written = (result, format) => FORMATS[format].write(result, cutNotice(result));

function saveResult(fileName, result, format) {
  const stem = fileName.replace(/(?<=.)\.[^.]*$/, "") + (cutNotice(result) ? ".cut" : "");
  saveFile(`${stem}.${FORMATS[format].suffix}`, FORMATS[format].type, written(result, format));
}

// A page that is served over plain HTTP from another machine has no `navigator.clipboard`, but has the older command.
async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    let isCopied = false;
    const oncopy = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
      isCopied = true;
    };
    getSelection().removeAllRanges(); // Chromium copies nothing while the caret is in the key's field.
    addEventListener("copy", oncopy);
    document.execCommand("copy");
    removeEventListener("copy", oncopy);
    return isCopied;
  }
}
