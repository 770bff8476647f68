// One reading of a page, such as its labels or its parse: the problems, the image with its boxes, and the tree.

// A target is something that can be marked. It has a region, and its elements: a `box`, an `entry` and a `track`.
const targetOfElement = new WeakMap();

class Side {
  #targets = new Map();
  #bodies = new Map();

  constructor(sheet, place) {
    Object.assign(this, { sheet, place });
    this.title = make("h2");
    this.problems = make("ul", { class: "problems" });
    this.count = button("", () => (this.count.ariaExpanded = this.problems.classList.toggle("long")), {
      class: "count", "aria-expanded": "false",
    });
    new ResizeObserver(() => {
      const { classList, scrollHeight, clientHeight } = this.problems;
      this.count.disabled = scrollHeight <= clientHeight && !classList.contains("long");
    }).observe(this.problems);
    this.image = make("img", { alt: "" });
    this.overlay = make("div");
    this.page = make("div", { class: "page" }, [this.image, this.overlay]);
    this.viewport = make("div", { class: "viewport" }, [this.page]);
    this.pane = make("div", { class: "content" });
    const { markdown } = this.reading;
    this.markdown = markdown && make("article", {}, markdown.map((node) => build(node)));
    const heading = make("div", { class: "heading" }, [this.title, this.count]);
    this.frame = make("div", { class: "frame" }, [heading, this.problems, this.viewport, this.pane, this.markdown]);
    this.timeline = make("div");
    this.element = make("section", { class: "side" }, [this.frame, this.timeline]);
  }

  get reading() {
    return this.sheet.sides[this.place];
  }

  get blocks() {
    return blocksOf(this.reading.regions).map((block) => this.target(block.id));
  }

  target(id) {
    return this.#targets.get(id);
  }

  addTarget(region, fields = {}) {
    const problems = this.reading.problems.filter((problem) => problem.ids.includes(region.id));
    this.#targets.set(region.id, { side: this, region, problems, others: [], ...fields });
    return this.target(region.id);
  }

  targetOfProblem(problem) {
    return this.target(`problem ${this.reading.problems.indexOf(problem)}`);
  }

  link(id, role, element) {
    const target = this.target(id);
    target[role] = element;
    targetOfElement.set(element, target);
    element.classList.toggle("doubtful", target.problems.length > 0);
    return element;
  }

  // Content that has not changed keeps its element, and so a selection in it outlives a redraw.
  body({ id, nodes }) {
    const key = JSON.stringify([id, nodes]);
    if (!this.#bodies.has(key)) {
      this.#bodies.set(key, make("div", { class: "body", dir: "auto" }, nodes.map((node) => build(node))));
    }
    return this.#bodies.get(key);
  }

  // It may be called again while the page streams in. What is being read then stays where it is on the screen.
  draw(category) {
    const { sheet, reading: { title, regions, problems } } = this;
    this.#targets.clear();
    regions.forEach((region) => this.addTarget(region));
    setText(this.title, joined(title, sheet.name, sheet.note));
    this.page.style.setProperty("--aspect", sheet.aspect);
    this.image.hidden = !sheet.image;
    if (sheet.image && !this.image.src) this.image.src = sheet.image;
    this.overlay.replaceChildren(...drawBoxes(this, regions, category), drawOrder(regions));
    const empty = sheet.is_pending ? "The page is being read…" : "The page has no regions.";
    this.#keepingScroll(() =>
      this.pane.replaceChildren(...(regions.length ? drawTree(this, regions) : [make("p", { class: "quiet" }, [empty])])),
    );
    this.timeline.replaceChildren(...drawTimeline(this, regions));
    setText(this.count, problems.length ? counted(problems.length, "problem") : "");
    this.problems.replaceChildren(...problems.map((problem, index) => this.#drawProblem(problem, `problem ${index}`)));
  }

  #keepingScroll(change) {
    const topOf = (element) => element.getBoundingClientRect().top;
    const { scrollTop } = this.pane;
    const top = topOf(this.pane);
    const anchor = scrollTop && [...this.pane.querySelectorAll(".body")].find((body) => topOf(body) >= top);
    const before = anchor && topOf(anchor);
    change();
    this.pane.scrollTop = scrollTop;
    if (anchor?.isConnected) this.pane.scrollTop += topOf(anchor) - before;
  }

  // A problem is a target too. It stands for the regions that it names, or has a box of its own.
  #drawProblem(problem, id) {
    const named = problem.ids.map((each) => this.target(each));
    if (!named.length && !problem.bbox) return make("li", {}, [problem.text]);
    const choice = button(problem.text, () => choose(this.target(id)));
    const others = [choice, ...named.flatMap((target) => [target.box, target.entry, target.track])];
    this.addTarget({ id }, { problem, choice, named, others, box: named[0]?.box, entry: named[0]?.entry });
    if (problem.bbox) {
      const place = make("div", { class: "box place", style: placed(problem.bbox) });
      this.overlay.prepend(this.link(id, "box", place));
    }
    return make("li", {}, [choice]);
  }
}
