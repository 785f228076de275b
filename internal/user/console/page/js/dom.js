// Describes elements, and brings the document in line with a description. Text only ever becomes a
// text node. Elements are kept where they can be, and with them focus, selection and scrolling.

/** @typedef {string | number | boolean | undefined | Record<string, string> | ((event: any) => void)} Property */
/** @typedef {{tag: string, properties: Record<string, Property>, children: Child[]}} View */
/** @typedef {View | Element | string | number | false | null | undefined | ChildList} Child */
/** @typedef {Child[]} ChildList */

/** @type {WeakMap<Node, View>} */
const drawn = new WeakMap();

const svgTags = new Set(["svg", "path"]);

/**
 * Describes an element. Beside attributes, the properties may hold `on…` handlers, a `style` of
 * CSS properties, and a `key` that tells the element from its siblings.
 * @param {string} selector a tag and its classes, as in "div.card.wide"
 * @param {Record<string, Property>} [properties]
 * @param {Child[]} children
 * @returns {View}
 */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, properties: { class: classes.join(" ") || undefined, ...properties }, children };
}

/**
 * Makes an element whose content its owner draws. As a child of a view, it is left as it is.
 * @param {View} view
 */
export function element(view) {
  const node = document.createElement(view.tag);
  update(node, view);
  drawn.delete(node);
  return node;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function draw(parent, ...children) {
  /** @type {Map<string, Node[]>} */
  const reusable = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const view = drawn.get(node);
    if (view || node instanceof Text) {
      const id = view ? identity(view) : "";
      reusable.get(id)?.push(node) ?? reusable.set(id, [node]);
    }
  }
  const nodes = flatten(children).map((child) => {
    if (child instanceof Element) return child;
    if (typeof child === "string") {
      const text = reusable.get("")?.pop() ?? new Text();
      if (text.nodeValue !== child) text.nodeValue = child;
      return text;
    }
    const node = /** @type {HTMLElement} */ (reusable.get(identity(child))?.pop() ?? create(child.tag));
    update(node, child);
    return node;
  });
  arrange(parent, nodes);
}

/**
 * @param {Element} parent
 * @param {Node[]} nodes
 */
function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  const focused = document.activeElement;
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {View} view */
function identity({ tag, properties }) {
  return `${tag} ${properties.class} ${properties.key}`;
}

/** @param {string} tag */
function create(tag) {
  return svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/**
 * @param {Child[]} children
 * @returns {(View | Element | string)[]}
 */
function flatten(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return flatten(child);
    if (typeof child === "number") return String(child);
    return child || [];
  });
}

/**
 * @param {HTMLElement} node
 * @param {View} view
 */
function update(node, view) {
  const before = drawn.get(node)?.properties ?? {};
  drawn.set(node, view);
  draw(node, view.children);
  for (const name of Object.keys({ ...before, ...view.properties })) {
    const value = view.properties[name];
    if (name !== "key" && value !== before[name]) set(node, name, value);
  }
}

/**
 * @param {HTMLElement} node
 * @param {string} name
 * @param {Property} value
 */
function set(node, name, value) {
  if (name.startsWith("on") || ["value", "checked", "selected"].includes(name)) {
    if (Reflect.get(node, name) !== value) Reflect.set(node, name, value ?? null);
  } else if (typeof value === "object") {
    // The content security policy forbids the style attribute.
    for (const [property, text] of Object.entries(value)) node.style.setProperty(property, text);
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    node.removeAttribute(name);
  } else {
    node.setAttribute(name, String(value));
  }
}

/**
 * Returns a function that asks for one call of paint before the next frame, unless the signal has ended.
 * @param {() => void} paint
 * @param {AbortSignal} [signal]
 */
export function oncePerFrame(paint, signal) {
  let scheduled = false;
  return () => {
    if (scheduled) return;
    scheduled = true;
    requestAnimationFrame(() => {
      scheduled = false;
      if (!signal?.aborted) paint();
    });
  };
}
